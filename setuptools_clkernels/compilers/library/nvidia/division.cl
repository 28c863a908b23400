// Division of 32-bit integers in the steps that ptxas takes, but where LLVM can see them.
// The first steps need only the divisor, so they can leave a loop.

#define STEP __attribute__((always_inline))

// A little less than 2^32 / y: an estimate, lowered by two ulps, and one step of Newton's method.
static STEP uint reciprocal_of(uint y) {
  float estimate = 1 / __nvvm_ui2f_rp(y);
  uint z = __nvvm_f2ui_rz(__builtin_astype(__builtin_astype(estimate, uint) + 0x0ffffffe, float));
  return z + __nv_umulhi(z, -y * z);
}

// The quotient and the remainder. The first guess is at most two too low.
static STEP uint2 divided(uint x, uint y) {
  uint quotient = __nv_umulhi(x, reciprocal_of(y)), rest = x - quotient * y;
  if (rest >= y) quotient++, rest -= y;
  if (rest >= y) quotient++, rest -= y;
  return (uint2)(quotient, rest);
}

static STEP uint size_of(int x) { return x < 0 ? -(uint)x : x; }
static STEP uint negated_if(bool is_negative, uint x) { return is_negative ? -x : x; }

// LLVM does better with a constant. The GPU answers a division by zero with all bits set.
#define DIVISION(type, name, operator, result)                       \
  STEP type __clkernels_##name(type x, type y) {                     \
    if (__builtin_constant_p(y)) return x operator y;                \
    type found = result;                                             \
    return y ? found : -1;                                           \
  }
DIVISION(uint, udiv, /, divided(x, y).s0)
DIVISION(uint, urem, %, divided(x, y).s1)
DIVISION(int, sdiv, /, negated_if((x ^ y) < 0, divided(size_of(x), size_of(y)).s0))
DIVISION(int, srem, %, negated_if(x < 0, divided(size_of(x), size_of(y)).s1))

#undef STEP
#undef DIVISION
