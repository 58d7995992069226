#include <stdlib.h>
#include <string.h>

#include "demangle.h"
#include "md5.h"
#include "sample.h"
#include "sha1.h"

static const char *const names[] = {
    "_ZN5motor10ControllerILi3EfE4stepERKNS_6SampleIfEEPd",
    "_ZNKSt6vectorISt4pairIiPKcESaIS3_EE4sizeEv",
    "_ZN3bus8transferIRA16_hJtjEEEbOT_DpT0_",
    "_ZZN4uart4initEjENKUlvE_clEv",
};
static unsigned char text[20000];

int main(void) {
  uint32_t total = 0, digest[5];
  for (int round = 0; round < 200; round++) {
    char *name = cplus_demangle_v3(names[round % 4], DMGL_PARAMS | DMGL_TYPES);
    if (!name) return 1;
    total += strlen(name);
    free(name);
  }
  show(total);
  fill_with_text(text, sizeof text);
  show(*(uint32_t *)md5_buffer((char *)text, sizeof text, digest));
  show(*(uint32_t *)sha1_buffer((char *)text, sizeof text, digest));
  return 0;
}
