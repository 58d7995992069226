// A timer's handler runs while the calls are checked. The simulator stops at `stop` and shows `status`.
int check_calls(void);

volatile int status = -1;
static volatile unsigned long ticks;
static volatile unsigned three = 3;

__attribute__((interrupt(9))) void tick(void) { ticks = ticks * three + 1; }
__attribute__((noinline)) void stop(void) { for (;;) __asm__ volatile(""); }

int main(void) {
  *(void (*volatile *)(void))0xfff2 = tick;
  *(volatile unsigned *)0x172 = 500;    // TACCR0
  *(volatile unsigned *)0x162 = 0x10;   // its interrupt
  *(volatile unsigned *)0x160 = 0x210;  // count up, on the fast clock
  __asm__ volatile("eint");
  int wrong = 0;
  while (!wrong && ticks < 1000) wrong = check_calls();
  __asm__ volatile("dint");
  status = 0x6000 + wrong;
  stop();
}
