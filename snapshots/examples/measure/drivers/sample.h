// What the drivers feed their libraries, and how they show that the work was done.

#include <stddef.h>
#include <stdint.h>

int putchar(int);

// Words in a fixed random order: text that compresses about as well as prose.
static inline void fill_with_text(unsigned char *text, size_t size) {
  static const char *const words[] = {"the ", "register ", "of ", "a ", "loop, ", "is ", "spilled ", "and ",
                                      "each ", "branch ", "0x1f ", "takes ", "two ", "cycles.\n", "in ", "flash "};
  uint32_t state = 1;
  for (const char *word = ""; size--; *text++ = *word++) {
    if (!*word) {
      state = state * 1664525 + 1013904223;
      word = words[state >> 28];
    }
  }
}

// Every compiler's build must print the same.
static inline void show(uint32_t value) {
  for (int shift = 28; shift >= 0; shift -= 4) putchar("0123456789abcdef"[value >> shift & 15]);
  putchar('\n');
}
