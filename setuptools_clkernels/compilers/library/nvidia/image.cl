// Images and samplers. Here each is a constant: the position of a kernel's parameter,
// or a literal sampler's bits. ptx.py swaps the symbols that they make for PTX's opaque
// references. One that LLVM cannot trace to a constant fails the "n" constraint.

#define HANDLE(object) AS(ulong, object)
#define LITERAL_SAMPLER (1UL << 16)
#define NO_SAMPLER (LITERAL_SAMPLER | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST)
#define SYMBOL "__clkernels_handle_"

// clang calls this for each literal sampler.
__attribute__((always_inline)) __constant void *__translate_sampler_initializer(int bits) {
  return (__constant void *)(LITERAL_SAMPLER + (uint)bits);
}

// Queries

#define QUERY_OF(access, instruction, Image, R, f, field)                            \
  BUILTIN R get_image_##f(access Image image) {                                      \
    int value;                                                                       \
    __asm__(instruction "." field ".b32 %0, [" SYMBOL "%1];"                         \
            : "=r"(value) : "n"(HANDLE(image)));                                     \
    return value;                                                                    \
  }
#define QUERY(Image, R, f)                          \
  QUERY_OF(read_only, "txq", Image, R, f, #f)       \
  QUERY_OF(write_only, "suq", Image, R, f, #f)
#define QUERIES(Image) \
  QUERY(Image, int, width) QUERY(Image, int, channel_order) QUERY(Image, int, channel_data_type)
QUERIES(image1d_t)
QUERIES(image1d_buffer_t)
QUERIES(image1d_array_t) QUERY(image1d_array_t, size_t, array_size)
QUERIES(image2d_t) QUERY(image2d_t, int, height)
QUERIES(image2d_array_t) QUERY(image2d_array_t, int, height)
QUERY(image2d_array_t, size_t, array_size)
QUERIES(image3d_t) QUERY(image3d_t, int, height) QUERY(image3d_t, int, depth)

#define WIDTH_AND_HEIGHT get_image_width(image), get_image_height(image)
#define DIMENSIONS(access)                                                           \
  BUILTIN int2 get_image_dim(access image2d_t image) { return (int2)(WIDTH_AND_HEIGHT); } \
  BUILTIN int2 get_image_dim(access image2d_array_t image) {                         \
    return (int2)(WIDTH_AND_HEIGHT);                                                 \
  }                                                                                  \
  BUILTIN int4 get_image_dim(access image3d_t image) {                               \
    return (int4)(WIDTH_AND_HEIGHT, get_image_depth(image), 0);                      \
  }
DIMENSIONS(read_only)
DIMENSIONS(write_only)

// Reads. `geometry` and `from` name the instruction, `slots` lays out its coordinates,
// and the rest are their operands, made of `at`. An array's layer comes first.

#define FETCH(T, type, reg, sampler, geometry, from, slots, ...)                     \
  T x, y, z, w;                                                                      \
  __asm__("tex." geometry ".v4." type "." from " {%0, %1, %2, %3}, "                 \
          "[" SYMBOL "%4, " SYMBOL "%5, {" slots "}];"                               \
          : "=" reg(x), "=" reg(y), "=" reg(z), "=" reg(w)                           \
          : "n"(HANDLE(image)), "n"(sampler), __VA_ARGS__);                          \
  return (T##4)(x, y, z, w);
#define SAMPLED_READ(f, T, type, reg, Image, At, ...)                                \
  BUILTIN T##4 read_image##f(read_only Image image, sampler_t sampler, At at) {      \
    FETCH(T, type, reg, HANDLE(sampler), __VA_ARGS__)                                \
  }
#define PLAIN_READ(f, T, type, reg, Image, At, ...)                                  \
  BUILTIN T##4 read_image##f(read_only Image image, At at) {                         \
    FETCH(T, type, reg, NO_SAMPLER, __VA_ARGS__)                                     \
  }
#define EACH_TEXEL(F, ...)                     \
  F(f, float, "f32", "f", __VA_ARGS__)         \
  F(i, int, "s32", "r", __VA_ARGS__)           \
  F(ui, uint, "u32", "r", __VA_ARGS__)
#define AT_REAL(...) EACH_TEXEL(SAMPLED_READ, __VA_ARGS__)
#define AT_INTEGER(...) AT_REAL(__VA_ARGS__) EACH_TEXEL(PLAIN_READ, __VA_ARGS__)
#define LAYER(at) "r"(convert_uint_rte(at))

// As in the driver, a 1D image that is no buffer is always read at a float coordinate.
AT_INTEGER(image1d_t, int, "1d", "f32", "%6", "f"((float)at))
AT_REAL(image1d_t, float, "1d", "f32", "%6", "f"(at))
EACH_TEXEL(PLAIN_READ, image1d_buffer_t, int, "1d", "s32", "%6", "r"(at))
AT_INTEGER(image1d_array_t, int2, "a1d", "s32", "%6, %7", "r"(max(at.y, 0)), "r"(at.x))
AT_REAL(image1d_array_t, float2, "a1d", "f32", "%6, %7", LAYER(at.y), "f"(at.x))
AT_INTEGER(image2d_t, int2, "2d", "s32", "%6, %7", "r"(at.x), "r"(at.y))
AT_REAL(image2d_t, float2, "2d", "f32", "%6, %7", "f"(at.x), "f"(at.y))
AT_INTEGER(image2d_array_t, int4, "a2d", "s32", "%6, %7, %8, %8",
           "r"(max(at.z, 0)), "r"(at.x), "r"(at.y))
AT_REAL(image2d_array_t, float4, "a2d", "f32", "%6, %7, %8, %8",
        LAYER(at.z), "f"(at.x), "f"(at.y))
AT_INTEGER(image3d_t, int4, "3d", "s32", "%6, %7, %8, %8", "r"(at.x), "r"(at.y), "r"(at.z))
AT_REAL(image3d_t, float4, "3d", "f32", "%6, %7, %8, %8", "f"(at.x), "f"(at.y), "f"(at.z))

// Writes. The hardware converts each channel, but leaves their order to the kernel.

static BUILTIN uint4 in_stored_order(uint4 c, int order) {
  bool alpha_first = order == CLK_A || order == CLK_ARGB;
  bool is_argb = order == CLK_ARGB, is_bgra = order == CLK_BGRA;
  return (uint4)(alpha_first ? c.w : is_bgra ? c.z : c.x,
                 order == CLK_RA ? c.w : is_argb ? c.x : c.y,
                 is_bgra ? c.x : is_argb ? c.y : c.z,
                 is_argb ? c.z : c.w);
}

#define WRITE(f, T, type, reg, Image, At, geometry, slots, ...)                      \
  BUILTIN void write_image##f(write_only Image image, At at, T##4 colour) {          \
    uint4 c = in_stored_order(AS(uint4, colour), get_image_channel_order(image));    \
    __asm__ volatile(                                                                \
        "sust.p." geometry ".v4.b32.trap [" SYMBOL "%0, {" slots "}], {%1, %2, %3, %4};" \
        :: "n"(HANDLE(image)), "r"(c.x), "r"(c.y), "r"(c.z), "r"(c.w), __VA_ARGS__); \
  }
EACH_TEXEL(WRITE, image1d_t, int, "1d", "%5", "r"(at))
EACH_TEXEL(WRITE, image1d_buffer_t, int, "1d_buffer", "%5", "r"(at))
EACH_TEXEL(WRITE, image1d_array_t, int2, "a1d", "%5, %6", "r"(at.y), "r"(at.x))
EACH_TEXEL(WRITE, image2d_t, int2, "2d", "%5, %6", "r"(at.x), "r"(at.y))
EACH_TEXEL(WRITE, image2d_array_t, int4, "a2d", "%5, %6, %7, %7",
           "r"(at.z), "r"(at.x), "r"(at.y))
EACH_TEXEL(WRITE, image3d_t, int4, "3d", "%5, %6, %7, %7", "r"(at.x), "r"(at.y), "r"(at.z))
