// Uses the heap, thread-local variables and long division of Debian's picolibc and libgcc.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
extern volatile char __tdlc_host[256];
static int put(char c, FILE *file) { __tdlc_host[0] = c; return c; }
static FILE console = FDEV_SETUP_STREAM(put, 0, 0, _FDEV_SETUP_WRITE);
FILE *const stdout = &console;
static _Thread_local long long own = 5;
volatile long long big = 1234567890123;
static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(void) {
  int *numbers = malloc(3 * sizeof(int));
  memcpy(numbers, (int[]){3, 1, 2}, 3 * sizeof(int));
  qsort(numbers, 3, sizeof(int), order);
  strtol("99999999999999999999999", 0, 10);
  own += big / 1000;
  printf("%d %d %d %lld\n", numbers[0], numbers[2], errno == ERANGE, own);
  return 0;
}
