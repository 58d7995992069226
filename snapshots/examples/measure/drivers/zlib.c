#include "sample.h"
#include "zlib/zlib.h"

static unsigned char text[40000], packed[40000], unpacked[40000];

int main(void) {
  fill_with_text(text, sizeof text);
  for (int level = 1; level < 9; level += 5) {
    uLongf size = sizeof packed, back = sizeof unpacked;
    if (compress2(packed, &size, text, sizeof text, level) || uncompress(unpacked, &back, packed, size)) return 1;
    show(crc32(size, unpacked, back));
  }
  return 0;
}
