// What the callers of a local function do before the call moves in front of it. A global one may be wrapped, so its
// callers keep that.
//> pass: entrances
//> targets: m0, m3, a64, rv32
//> shrinks @near [m0, m3, rv32]
//> has @near [m0, m3, rv32]: OUTLINED_FUNCTION
//> unchanged @far

#define APART __attribute__((noinline))
volatile int total;

APART void shift(int *p, int by, int plus) { total = (total << by) - *p - plus; }
APART static void scale(int *p, int by, int plus) { shift(p, 1, total * by + plus); }

APART void near(int *p, int by) {
  scale(p, by, total);
  total++;
  scale(p, by, 3);
  scale(p, by, total + 9);
  total--;
}

APART void far(int *p, int by) {
  shift(p, by, total);
  shift(p + 1, 2, 3);
}

int main(void) {
  int numbers[2] = {5, 6};
  near(numbers, total + 2);
  far(numbers, total & 3);
  return total != -57;
}
