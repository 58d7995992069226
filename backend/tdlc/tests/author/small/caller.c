#include "calls.h"

static int triple(int value) { return 3 * value; }

// Zero, or the number of the first call that goes wrong.
int check_calls(void) {
  Three three = rotate(GIVE(Three){1, 2, 3}, 10);
  Six six = swap(5, GIVE(Six){77, 1000});
  Large large = reverse((Large){{1, 2, 3, 4, 5, 6, 7}}, 9);
  if (mix(1, 100000, 3, 1LL << 40, 5, -6, 7, 800000) != (4LL << 40) + 6600048) return 1;
  if (three.a != 12 || three.b != 3 || three.c != 1) return 2;
  if (six.wide != 1005 || six.narrow != 77) return 3;
  if (large.words[0] != 7 || large.words[5] != 9 || large.words[6] != 1) return 4;
  if (sum(2, 1, 70000L, -3, 400000L) != 469998) return 5;
  return apply(triple, 5) == 45 ? 0 : 6;
}
