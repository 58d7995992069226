/* Passes vectors and aggregates of floats between two compilers: one compiles this with CALLER, the other without. */
#include <stdio.h>

typedef float pair __attribute__((vector_size(8)));
typedef float triple __attribute__((ext_vector_type(3)));
typedef double wide __attribute__((vector_size(16)));
typedef int words __attribute__((vector_size(8)));
struct pairs { pair a, b; };
struct of_words { words a, b; };
struct doubles { double a[4]; };

struct pairs early(float x, struct pairs p, int n, struct of_words w, float y, wide v);
struct of_words late(struct doubles d, struct pairs p, float a, float b, float c, pair v, float x, triple t, float y);

#ifdef CALLER
int main(void) {
  struct pairs p = early(1, (struct pairs){{2, 3}, {4, 5}}, 6, (struct of_words){{7, 8}, {9, 10}}, 11, (wide){12, 13});
  struct of_words w = late((struct doubles){1, 2, 3, 4}, p, 5, 6, 7, (pair){8, 9}, 10, (triple){11, 12, 13}, 14);
  printf("%d %d %d %d\n", w.a[0], w.a[1], w.b[0], w.b[1]);
}
#else
struct pairs early(float x, struct pairs p, int n, struct of_words w, float y, wide v) {
  return (struct pairs){{x + p.a[1], p.b[0] + n}, {w.a[0] * w.b[1], y * v[1]}};
}

struct of_words late(struct doubles d, struct pairs p, float a, float b, float c, pair v, float x, triple t, float y) {
  return (struct of_words){{p.a[0] * p.a[1], p.b[0] + p.b[1]}, {d.a[3] * c + v[0] * v[1], x * t[0] + t[2] * y}};
}
#endif
