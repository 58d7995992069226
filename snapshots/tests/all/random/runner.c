#include <stdio.h>
#include <string.h>

static void run(const char *name, void (*function)(void *), const char *inputs, int input_bytes, int runs, int size) {
  static _Alignas(32) unsigned char memory[1 << 16];
  puts(name);
  /* Nothing more is printed until all runs are over, so that a fault comes right after the name. */
  int stride = (size + 31) & -32;
  memset(memory, 0, stride * runs);
  for (int i = 0; i < runs; i++) function(memcpy(memory + i * stride, inputs + i * input_bytes, input_bytes));
  for (int i = 0; i < runs; i++) {
    for (unsigned char *at = memory + i * stride; at < memory + i * stride + size; at++) {
      putchar("0123456789abcdef"[*at >> 4]);
      putchar("0123456789abcdef"[*at & 15]);
    }
    putchar('\n');
  }
}
