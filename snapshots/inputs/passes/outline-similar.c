// Sequences that differ in one constant take that as a parameter. Two short ones gain nothing by that.
//> pass: outline-similar
//> targets: m0, m3, a64, rv32
//> shrinks
//> unchanged @bumps

#define APART __attribute__((noinline))
struct state { unsigned a, b, c, d; };
volatile unsigned seen;

#define STIR(by) p->a = p->b * p->c, p->d = (p->d ^ p->a) + by, p->b = p->a - p->d, p->c ^= p->b, note(p->c)
APART void note(unsigned x) { seen += x; }

APART void stirs(struct state *p) {
  STIR(5), seen = 1, STIR(6), seen += p->a, STIR(77), seen ^= 9, STIR(3), note(4), STIR(9), seen++;
}

APART void bumps(volatile unsigned short *p) { *p += 3, *p += 4; }

int main(void) {
  struct state state = {1, 2, 3, 4};
  stirs(&state);
  return seen != 3410u;
}
