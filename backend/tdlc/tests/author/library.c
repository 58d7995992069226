// Prints the same on the host, with its C library, as with the runtime.
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

int printf(const char *, ...), snprintf(char *, size_t, const char *, ...), sprintf(char *, const char *, ...);
int vsnprintf(char *, size_t, const char *, va_list), fprintf(void *, const char *, ...), fputs(const char *, void *);
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), *aligned_alloc(size_t, size_t), free(void *);
extern void *stdout;

static uint32_t state = 1;
static uint32_t next(void) { return state ^= state << 13, state ^= state >> 17, state ^= state << 5; }

static void cut(size_t size, const char *format, ...) {
  char buffer[16] = "untouched";
  va_list list;
  va_start(list, format);
  int count = vsnprintf(buffer, size, format, list);
  printf("%d %s\n", count, buffer);
  va_end(list);
}

static void texts(void) {
  char buffer[32];
  short so_far;
  printf("[%5s|%-5s|%.2s|%*c|%*c|%%|%hn%.*s]\n", "ab", "cd", "efg", 3, 'h', -3, 'i', &so_far, -1, "all");
  printf("%d %hhd %hhu %hd %ld %lld %llu\n", so_far, 384, -1, (short)-2, -70000L, INT64_MIN, UINT64_MAX);
  printf("%zu %td %jx %p\n", (size_t)7, (ptrdiff_t)-7, (uintmax_t)1 << 40, (void *)0x1234);
  for (size_t size = 0; size < 8; size += 1 + size) cut(size, "%d%lld%.1f", 1, 23LL, 4.5);
  printf("%d %s ", sprintf(buffer, "%s=%d", "x", 5), buffer);
  fprintf(stdout, "%d", snprintf(0, 0, "%10d", 1));
  fputs("\n", stdout);
}

static const double edges[] = {0.0, -0.0, 0.5, 1.5, 2.5, 9.5, 999.9996, 0.0001, 0.00009999999, 123456789.0, 1e22, 0.1,
                               __builtin_inf(), -__builtin_inf(), __builtin_nan("")};

static void numbers(void) {
  for (unsigned round = 0; round < ROUNDS; round++) {
    char format[24], *at = format;
    *at++ = '%';
    for (const char *flag = "-+ #0"; *flag; flag++)
      if (next() % 4 == 0) *at++ = *flag;
    *at++ = '*', *at++ = '.', *at++ = '*';
    int width = next() % 14, precision = (int)(next() % 12) - 3;
    at[1] = '|', at[2] = '\n', at[3] = 0;
    *at = "diuoxX"[next() % 6];
    int number = next() % 4 ? (int16_t)next() >> next() % 16 : 0;
    printf(format, width, precision, *at > 'i' || *at < 'a' ? number & 0x7fff : number);
    *at = "feEgGaA"[next() % 7];
    union { uint64_t bits; double value; } any = {(uint64_t)(0x3c000000 + (next() >> 5)) << 32};
    any.bits |= next();
    printf(format, width, precision, round % 2 ? any.value : edges[next() % (sizeof edges / sizeof *edges)]);
  }
  printf("%.0f %.20g %a %Lf %.3Le\n", 0x1.fffffffffffffp1023, 0x1p-1074, 0x1p-1074, 0.375L, -1234.5L);
}

static void heap(void) {
  enum { COUNT = 12 };
  unsigned char *blocks[COUNT] = {0}, *first = malloc(1);
  unsigned sizes[COUNT] = {0}, faults = 0;
  free(first);
  for (unsigned round = 0; round < ROUNDS; round++) {
    unsigned which = next() % COUNT, size = 1 + next() % 100, how = next() % 4, kept = 0;
    for (unsigned i = 0; i < sizes[which]; i++) faults += blocks[which][i] != which + 1;
    if (how) free(blocks[which]);
    else kept = size < sizes[which] ? size : sizes[which];
    unsigned char *block = !how ? realloc(blocks[which], size) : how == 1 ? malloc(size)
                           : how == 2 ? calloc(size, 1) : aligned_alloc(64, size);
    faults += (uintptr_t)block % (how == 3 ? 64 : _Alignof(long long)) != 0;
    for (unsigned i = 0; i < size; i++) {
      faults += (i < kept && block[i] != which + 1) + (how == 2 && block[i]);
      block[i] = which + 1;
    }
    blocks[which] = block, sizes[which] = size;
  }
  for (unsigned i = 0; i < COUNT; i++) free(blocks[i]);
  volatile size_t most = -1;
  printf("%u %d %d %d\n", faults, !malloc(most), !malloc(most - 64), !calloc(most / 2 + 2, 2));
#ifndef __x86_64__
  if (malloc(2000) != first) printf("the freed blocks are not joined\n");
#endif
}

#define COMPLEX(T, huge) { \
    static volatile T parts[][4] = { \
      {1, 2, 3, 4}, {__builtin_inf(), __builtin_nan(""), 2, 1}, {1, 2, 0, 0}, {1, 2, __builtin_inf(), __builtin_inf()}, \
      {huge, 0, huge, huge}, {__builtin_nan(""), 1, 1, 1}}; \
    for (unsigned i = 0; i < sizeof parts / sizeof *parts; i++) { \
      _Complex T x = __builtin_complex(parts[i][0], parts[i][1]), y = __builtin_complex(parts[i][2], parts[i][3]); \
      T all[] = {__real__(x * y), __imag__(x * y), __real__(x / y), __imag__(x / y)}; \
      for (int j = 0; j < 4; j++) all[j] == all[j] ? printf("%.5g ", (double)all[j]) : printf("nan "); \
      printf("\n"); \
    } \
  }

int main(void) {
  texts();
  numbers();
  heap();
  COMPLEX(float, 1e30f)
  COMPLEX(double, 1e200)
  COMPLEX(long double, 1e100L)
  return 0;
}
