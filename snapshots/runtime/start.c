/* What a test program needs around picolibc: a way in, a console and a way out.
   Cortex-M runs on an emulated board and talks by semihosting; the others run as Linux processes. */
#include <picolibc.h>
#include <picotls.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void _start(void);

#if defined(__arm__)
__attribute__((naked)) static void host(long operation, const void *argument) { __asm__("bkpt 0xab\n bx lr"); }
static void show(const char *text, long length) { host(0x04, text); }
static void stop(long status) { host(0x20, (long[]){0x20026, status}); }
static void fault(void) { _exit(139); }
extern char __stack_top[];
__attribute__((used, section(".vectors"))) static void *const vectors[] = {__stack_top, _start, fault, fault};
#else
__attribute__((naked)) static void host(long first, const void *second, long third, long number) {
#if defined(__aarch64__)
  __asm__("mov x8, x3\n svc 0\n ret");
#elif defined(__riscv_32e)
  __asm__("mv t0, a3\n ecall\n ret");
#else
  __asm__("mv a7, a3\n ecall\n ret");
#endif
}
static void show(const char *text, long length) { host(1, text, length, 64); }
static void stop(long status) { host(status, 0, 0, 94); }
#endif

static char line[256];
static unsigned filled;

static int flush(FILE *file) {
  line[filled] = 0;
  show(line, filled);
  filled = 0;
  return 0;
}

static int put(char c, FILE *file) {
  line[filled++] = c;
  if (c == '\n' || filled == sizeof line - 1) flush(file);
  return (unsigned char)c;
}

static FILE console = FDEV_SETUP_STREAM(put, NULL, flush, _FDEV_SETUP_WRITE);
FILE *const stdin = &console, *const stdout = &console, *const stderr = &console;

void _exit(int status) {
  flush(&console);
  for (;;) stop(status);
}
int getpid(void) { return 1; }
int kill(int process, int signal) { _exit(128 + signal); }

extern char __tls_base[];
extern void __libc_init_array(void);
extern int main(void);

void _start(void) {
#if defined(__arm__) && defined(__ARM_FP)
  *(volatile unsigned *)0xe000ed88 = 0xf << 20; /* CPACR: allow the FPU. */
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
#if defined(__ARM_ARCH_8M_BASE__)
  *(volatile unsigned *)0xe000ed14 |= 8; /* CCR: the stand-in core must fault on a misaligned access. */
#endif
  _set_tls(__tls_base);
  __libc_init_array();
  exit(main());
}
