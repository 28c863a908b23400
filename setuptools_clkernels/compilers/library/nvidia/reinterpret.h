// as_<type>. NVIDIA's driver has functions for these, where others have macros.

#define __CLK_AS(To, From)                                                  \
  static __attribute__((overloadable, always_inline)) To(as_##To)(From x) { \
    return __builtin_astype(x, To);                                         \
  }

#define __CLK_OF_1(To) \
  __CLK_AS(To, char) __CLK_AS(To, uchar)
__CLK_OF_1(char) __CLK_OF_1(uchar)

#define __CLK_OF_2(To) \
  __CLK_AS(To, char2) __CLK_AS(To, uchar2) __CLK_AS(To, short) __CLK_AS(To, ushort)
__CLK_OF_2(char2) __CLK_OF_2(uchar2) __CLK_OF_2(short) __CLK_OF_2(ushort)

#define __CLK_OF_4(To) \
  __CLK_AS(To, char3) __CLK_AS(To, char4) __CLK_AS(To, uchar3) __CLK_AS(To, uchar4) \
  __CLK_AS(To, short2) __CLK_AS(To, ushort2) __CLK_AS(To, int) __CLK_AS(To, uint) \
  __CLK_AS(To, float)
__CLK_OF_4(char3) __CLK_OF_4(char4) __CLK_OF_4(uchar3) __CLK_OF_4(uchar4)
__CLK_OF_4(short2) __CLK_OF_4(ushort2) __CLK_OF_4(int) __CLK_OF_4(uint)
__CLK_OF_4(float)

#define __CLK_OF_8(To) \
  __CLK_AS(To, char8) __CLK_AS(To, uchar8) __CLK_AS(To, short3) __CLK_AS(To, short4) \
  __CLK_AS(To, ushort3) __CLK_AS(To, ushort4) __CLK_AS(To, int2) __CLK_AS(To, uint2) \
  __CLK_AS(To, float2) __CLK_AS(To, long) __CLK_AS(To, ulong) __CLK_AS(To, double)
__CLK_OF_8(char8) __CLK_OF_8(uchar8) __CLK_OF_8(short3) __CLK_OF_8(short4)
__CLK_OF_8(ushort3) __CLK_OF_8(ushort4) __CLK_OF_8(int2) __CLK_OF_8(uint2)
__CLK_OF_8(float2) __CLK_OF_8(long) __CLK_OF_8(ulong) __CLK_OF_8(double)

#define __CLK_OF_16(To) \
  __CLK_AS(To, char16) __CLK_AS(To, uchar16) __CLK_AS(To, short8) \
  __CLK_AS(To, ushort8) __CLK_AS(To, int3) __CLK_AS(To, int4) __CLK_AS(To, uint3) \
  __CLK_AS(To, uint4) __CLK_AS(To, float3) __CLK_AS(To, float4) __CLK_AS(To, long2) \
  __CLK_AS(To, ulong2) __CLK_AS(To, double2)
__CLK_OF_16(char16) __CLK_OF_16(uchar16) __CLK_OF_16(short8) __CLK_OF_16(ushort8)
__CLK_OF_16(int3) __CLK_OF_16(int4) __CLK_OF_16(uint3) __CLK_OF_16(uint4)
__CLK_OF_16(float3) __CLK_OF_16(float4) __CLK_OF_16(long2) __CLK_OF_16(ulong2)
__CLK_OF_16(double2)

#define __CLK_OF_32(To) \
  __CLK_AS(To, short16) __CLK_AS(To, ushort16) __CLK_AS(To, int8) __CLK_AS(To, uint8) \
  __CLK_AS(To, float8) __CLK_AS(To, long3) __CLK_AS(To, long4) __CLK_AS(To, ulong3) \
  __CLK_AS(To, ulong4) __CLK_AS(To, double3) __CLK_AS(To, double4)
__CLK_OF_32(short16) __CLK_OF_32(ushort16) __CLK_OF_32(int8) __CLK_OF_32(uint8)
__CLK_OF_32(float8) __CLK_OF_32(long3) __CLK_OF_32(long4) __CLK_OF_32(ulong3)
__CLK_OF_32(ulong4) __CLK_OF_32(double3) __CLK_OF_32(double4)

#define __CLK_OF_64(To) \
  __CLK_AS(To, int16) __CLK_AS(To, uint16) __CLK_AS(To, float16) __CLK_AS(To, long8) \
  __CLK_AS(To, ulong8) __CLK_AS(To, double8)
__CLK_OF_64(int16) __CLK_OF_64(uint16) __CLK_OF_64(float16) __CLK_OF_64(long8)
__CLK_OF_64(ulong8) __CLK_OF_64(double8)

#define __CLK_OF_128(To) \
  __CLK_AS(To, long16) __CLK_AS(To, ulong16) __CLK_AS(To, double16)
__CLK_OF_128(long16) __CLK_OF_128(ulong16) __CLK_OF_128(double16)
