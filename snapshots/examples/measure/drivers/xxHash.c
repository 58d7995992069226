#undef XXH_IMPLEMENTATION
#include "sample.h"
#include "xxhash.h"

static unsigned char text[8192];

int main(void) {
  uint32_t total = 0;
  fill_with_text(text, sizeof text);
  for (size_t size = 1; size < sizeof text; size += size / 16 + 1) {
    total += XXH32(text, size, total) + XXH64(text, size, total);
    total += XXH3_64bits_withSeed(text, size, total) + XXH3_128bits(text, size).high64;
  }
  show(total);
  return 0;
}
