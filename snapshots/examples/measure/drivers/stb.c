#undef STB_IMAGE_IMPLEMENTATION
#undef STB_IMAGE_WRITE_IMPLEMENTATION
#undef STB_SPRINTF_IMPLEMENTATION
#include <string.h>

#include "sample.h"
#include "stb_image.h"
#include "stb_image_write.h"
#include "stb_sprintf.h"

enum { SIDE = 64 };
static unsigned char picture[SIDE * SIDE * 3], file[SIDE * SIDE * 8];
static int size;

static void append(void *context, void *bytes, int count) {
  memcpy(file + size, bytes, count);
  size += count;
}

// Gives the width.
static int read_back(void) {
  int width = 0, height, channels;
  stbi_image_free(stbi_load_from_memory(file, size, &width, &height, &channels, 3));
  size = 0;
  return width;
}

int main(void) {
  for (int at = 0; at < sizeof picture; at++) picture[at] = at % 3 * 40 + at / 3 % SIDE * (at / SIDE / 24 + 1);
  stbi_write_png_to_func(append, 0, SIDE, SIDE, 3, picture, 0);
  show(size);
  show(read_back());
  // On AArch64, clang's code for this has a load that the simulator has no meaning for.
#ifndef SIMULATED
  stbi_write_jpg_to_func(append, 0, SIDE, SIDE, 3, picture, 80);
  show(read_back());
#endif
  for (int n = 0; n < 300; n++) size += stbsp_sprintf((char *)file, "%s %5d %#x", "count", n * n, n * 40503);
  show(size);
  return 0;
}
