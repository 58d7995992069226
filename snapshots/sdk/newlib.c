/* Formats, parses, sorts, allocates and jumps, with newlib. */
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "board/board.h"

static char heap[16384] __attribute__((aligned(8)));
void *_sbrk(int more) {
  static unsigned used;
  return used + more > sizeof heap ? (void *)-1 : heap + (used += more) - more;
}
#define UNUSED(name) int name(void) { return -1; }
UNUSED(_close) UNUSED(_fstat) UNUSED(_getpid) UNUSED(_isatty) UNUSED(_kill) UNUSED(_lseek) UNUSED(_read) UNUSED(_write)

static int before(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
  static volatile double two = 2;
  char *text = malloc(80), word[8];
  snprintf(text, 80, "%.6f %.3e %5s %x", sqrt(two), pow(two, 70.5) * sin(two), "ok", 0xbeef);
  CHECK(!strcmp(text, "1.414214 1.518e+21    ok beef"));
  float root;
  CHECK(sscanf(text, "%f %*s %7s", &root, word) == 2 && fabsf(root * root - 2) < 1e-5f && strlen(word) == 2);
  CHECK(strtod("0x1.8p3", 0) == 12 && strtoll("-9000000000", 0, 10) / 7 == -1285714285);

  int numbers[50];
  for (int i = 0; i < 50; i++) numbers[i] = i * 37 % 50;
  qsort(numbers, 50, sizeof(int), before);
  for (int i = 0; i < 50; i++) CHECK(numbers[i] == i);

  strftime(text = realloc(text, 900), 80, "%F %a", gmtime(&(time_t){1000000000}));
  CHECK(!memcmp(text, "2001-09-09 Sun", 15));
  static jmp_buf back;
  if (!setjmp(back)) longjmp(back, 1);
  return 0;
}
