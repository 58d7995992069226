#include <stdarg.h>

#include "calls.h"

long long mix(char a, long b, int c, long long d, char e, long f, int g, long h) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}
Three rotate(IN(Three), char by) { return (Three){GOT.b + by, GOT.c, GOT.a}; }
Six swap(int first, IN(Six)) { return (Six){GOT.narrow + first, (int)GOT.wide}; }
Large reverse(Large in, int last) { return (Large){{in.words[6], 0, 0, 0, 0, last, in.words[0]}}; }
long sum(int count, ...) {
  va_list list;
  va_start(list, count);
  long total = 0;
  while (count--) {
    total += va_arg(list, int);
    total += va_arg(list, long);
  }
  va_end(list);
  return total;
}
int apply(int (*function)(int), int value) { return function(function(value)); }
