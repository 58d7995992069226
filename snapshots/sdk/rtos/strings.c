/* All that the kernel needs of a C library. */
#include <stddef.h>

void *memset(void *to, int byte, size_t count) {
  while (count--) ((char *)to)[count] = byte;
  return to;
}

void *memcpy(void *to, const void *from, size_t count) {
  while (count--) ((char *)to)[count] = ((const char *)from)[count];
  return to;
}
