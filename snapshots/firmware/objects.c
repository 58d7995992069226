/* What a firmware's object must say for a linker to place, keep, drop and call its parts. */

void fallback(void) {}
void weak_handler(void) __attribute__((weak, alias("fallback")));
void other_name(void) __attribute__((alias("fallback")));
void start(void);

__attribute__((used, section(".vectors"))) void (*const vectors[])(void) = {start, weak_handler, other_name};
__attribute__((section(".noinit"))) volatile int unset;
__attribute__((section(".bss.named"))) int zeros[3];
__attribute__((retain, used)) static int retained = 1;
__attribute__((used)) static int only_compiled = 2;

int wanted = 3, also_wanted = 4, unwanted = 5;
int dropped(void) { return wanted + also_wanted + unwanted; }

__attribute__((noinline)) static int in_flash(int x) { return x * wanted + also_wanted; }
__attribute__((noinline, section(".ramfunc"))) int in_ram(int x) { return in_flash(x + 1); }

__attribute__((constructor(200))) void second(void) { unset += 2; }
__attribute__((constructor)) void last(void) { unset += 3; }
__attribute__((constructor(101))) void first(void) { unset += zeros[1]; }

volatile float scale = 2;
void start(void) { scale = in_ram(unset); }
