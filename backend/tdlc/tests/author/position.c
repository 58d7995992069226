// Reaches every kind of symbol. `main` returns 42.
extern int theirs, absent[] __attribute__((weak));
extern _Thread_local int their_thread;
int their_function(int);

int visible = 3;
static int hidden[40] = {1, 2};
static _Thread_local int own_thread = 5;
static const char text[] = "abc";

static int twice(int x) { return 2 * x; }
#if !defined(__ARM_ROPI)
int (*const functions[])(int) = {twice, their_function};
#endif

__attribute__((noinline)) int choose(int x) {
  switch (x) {
    case 0: return their_function(hidden[1]++);
    case 1: return visible++;
    case 2: return theirs;
    case 3: return own_thread++ + their_thread;
    case 4: return text[visible - 3] - 'a';
#ifdef __ARM_RWPI
    case 5: return 0;
#else
    case 5: return absent != 0;
#endif
    default: {
      int (*volatile function)(int) = x & 1 ? their_function : twice;
      return function(x);
    }
  }
}

int main(void) {
  int sum = 0;
  for (volatile int i = 0; i < 8; i++) sum += choose(i);
  return sum;
}
