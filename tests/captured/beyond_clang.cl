// Our library has no read_write images.
kernel void beyond_clang(read_write image2d_t image, global int *out) {
  *out = get_image_width(image);
}
