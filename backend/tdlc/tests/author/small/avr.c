// With avr-libc: flash, a constructor, a timer's handler, the library's inline assembly and `longjmp`.
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <setjmp.h>
#include <stdarg.h>
#include <util/atomic.h>
#include <util/crc16.h>

int check_calls(void);

static const unsigned squares[] PROGMEM = {0, 1, 4, 900};
static const __flash long cubes[] = {0, 1, 8, 270000};
static volatile unsigned char three = 3, constructed;
static volatile unsigned long ticks;
static jmp_buf back;

__attribute__((constructor)) static void construct(void) { constructed = 1; }
ISR(TIMER0_OVF_vect) { ticks = ticks * three + 1; }

struct three { char a; int b; };
__attribute__((noinline)) static long add_up(int count, ...) {
  va_list list;
  va_start(list, count);
  long sum = 0;
  while (count--) sum += va_arg(list, struct three).b;
  return sum + va_arg(list, long);
}

__attribute__((noinline)) static void *callers_caller(void) { return __builtin_return_address(1); }

static int check(void) {
  if (!constructed) return 10;
  if (pgm_read_word(&squares[three]) != 900 || cubes[three] != 270000) return 11;
  if (_crc16_update(0xffff, three) != 0x41ff) return 12;
  if (add_up(2, (struct three){1, 20}, (struct three){1, three}, 100000L) != 100023) return 13;
  if (callers_caller()) return 14;
  // There are not three pointers to spare.
  static int kept;
  int chosen;
  __asm__ volatile("" : "=g"(chosen), "+m"(kept) : "0"(three + 1));
  if (chosen != 4) return 15;
  if (!setjmp(back)) longjmp(back, 1);
  // The handler must leave every register and flag of this as it was.
  TIMSK0 = TCCR0B = 1;
  sei();
  for (unsigned long seen = 0; seen < 1000;) {
    int wrong = check_calls();
    if (wrong) return wrong;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { seen = ticks; }
  }
  return 0;
}

int main(void) {
  int wrong = check();
  cli();
  UCSR0B = 1 << TXEN0;
  for (const char *text = (char[]){'e', 'n', 'd', 's', ' ', 'A' + wrong, '\n', 0}; *text; text++) {
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = *text;
  }
  sleep_cpu();
}
