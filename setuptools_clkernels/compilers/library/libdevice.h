// What this library calls in NVIDIA's libdevice, besides those that math.cl forwards.

int __nv_sad(int, int, int);
uint __nv_usad(uint, uint, uint);
int __nv_mul24(int, int);
uint __nv_umul24(uint, uint);
int __nv_mulhi(int, int);
uint __nv_umulhi(uint, uint);
long __nv_mul64hi(long, long);
ulong __nv_umul64hi(ulong, ulong);
float __nv_fmul_rn(float, float);
double __nv_dmul_rn(double, double);
float __nv_rsqrtf(float);
double __nv_rsqrt(double);

#define IN_EACH_ROUNDING(R, name, X) \
  R name##_rn(X); R name##_rz(X); R name##_ru(X); R name##_rd(X);
#define TO_AND_FROM_REALS(T, name)                   \
  IN_EACH_ROUNDING(T, __nv_float2##name, float)      \
  IN_EACH_ROUNDING(T, __nv_double2##name, double)    \
  IN_EACH_ROUNDING(float, __nv_##name##2float, T)
TO_AND_FROM_REALS(int, int)
TO_AND_FROM_REALS(uint, uint)
TO_AND_FROM_REALS(long, ll)
TO_AND_FROM_REALS(ulong, ull)
IN_EACH_ROUNDING(double, __nv_ll2double, long)
IN_EACH_ROUNDING(double, __nv_ull2double, ulong)
IN_EACH_ROUNDING(float, __nv_double2float, double)
