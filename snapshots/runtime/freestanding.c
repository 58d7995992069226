/* The same as start.c, where there is no C library: a Linux process for MIPS, on top of tdlc's own runtime. */
#include <stdarg.h>

static void host(long number, long first, const void *second, long third) {
  register long v0 __asm__("$2") = number, a0 __asm__("$4") = first, a2 __asm__("$6") = third;
  register const void *a1 __asm__("$5") = second;
  __asm__ volatile("syscall" : "+r"(v0) : "r"(a0), "r"(a1), "r"(a2)
                   : "$3", "$7", "$8", "$9", "$10", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "hi", "lo", "memory");
}

static char line[256];
static unsigned filled;

static void flush(void) {
  host(4004, 1, line, filled);
  filled = 0;
}

int putchar(int c) {
  line[filled++] = c;
  if (c == '\n' || filled == sizeof line) flush();
  return (unsigned char)c;
}

void _exit(int status) {
  flush();
  for (;;) host(4246, status, 0, 0);
}
void abort(void) { _exit(134); }

/* Where formatted text goes, if not to the console. */
static char *buffer;
static void put(char c) { buffer ? *buffer++ = c : putchar(c); }

static void number(unsigned long long value, unsigned base, int width) {
  if (value >= base || width > 1) number(value / base, base, width - 1);
  put("0123456789abcdef"[value % base]);
}

/* Only %s, %d, %u and %x, with a width that pads with zeros, and %.2f of what is not negative. */
static void format(const char *at, va_list rest) {
  for (; *at; at++) {
    if (*at != '%') {
      put(*at);
      continue;
    }
    int width = 0, longs = 0;
    while (*++at == '.' || (*at >= '0' && *at <= '9')) width = width * 10 + *at - '0';
    for (; *at == 'l'; at++) longs++;
    if (*at == 's') {
      for (const char *text = va_arg(rest, const char *); *text; text++) put(*text);
    } else if (*at == 'f') {
      unsigned hundredths = va_arg(rest, double) * 100 + 0.5;
      number(hundredths / 100, 10, 1), put('.'), number(hundredths % 100, 10, 2);
    } else {
      long long value = longs > 1 ? va_arg(rest, long long) : va_arg(rest, int);
      if (*at == 'd' && value < 0) put('-'), value = -value;
      number(longs > 1 ? value : (unsigned)value, *at == 'x' ? 16 : 10, width);
    }
  }
}

int printf(const char *text, ...) {
  va_list rest;
  va_start(rest, text);
  format(text, rest);
  return 0;
}

/* The tests give it room enough. */
int snprintf(char *to, unsigned size, const char *text, ...) {
  va_list rest;
  va_start(rest, text);
  buffer = to;
  format(text, rest);
  *buffer = 0;
  int length = buffer - to;
  buffer = 0;
  return length;
}

void qsort(void *items, unsigned count, unsigned size, int (*compare)(const void *, const void *)) {
  char *first = items;
  for (char *next = first + size; next < first + count * size; next += size)
    for (char *at = next; at > first && compare(at - size, at) > 0; at -= size)
      for (char *byte = at; byte < at + size; byte++) {
        char held = *byte;
        *byte = *(byte - size), *(byte - size) = held;
      }
}

extern char __tls_base[];
extern void (*__init_array_start[])(void), (*__init_array_end[])(void);
extern void exit(int);
extern int main(void);

void _start(void) {
  host(4283, (long)__tls_base + 0x7000, 0, 0); /* set_thread_area */
  for (void (**each)(void) = __init_array_start; each != __init_array_end; each++) (*each)();
  exit(main());
}
