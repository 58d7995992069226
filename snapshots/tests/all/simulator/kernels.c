// Loops of one block, each of which `main` runs TRIPS times.

unsigned a[2048], b[2048];
unsigned char bytes[2048];
float x[2048], y[2048];
struct node { struct node *next; unsigned value; } ring = {&ring, 1};

#define LOOP(name, type, body) \
  __attribute__((noinline)) type name(unsigned n, type s) { \
    __attribute__((unused)) struct node *at = &ring; \
    _Pragma("unroll 8") for (unsigned i = 0; i != 8 * n; i++) { body; } \
    return s; \
  }

LOOP(sum, unsigned, s += a[i])
LOOP(dot, unsigned, s += a[i] * b[i])
LOOP(hash, unsigned, s = (s ^ bytes[i]) * 16777619)
LOOP(table, unsigned, s = a[(s ^ bytes[i]) & 255] ^ s >> 8)
LOOP(chase, unsigned, at = at->next; s += at->value)
LOOP(mix, unsigned, s ^= s << 13; s ^= s >> 17; s ^= s << 5; b[i] = s)
LOOP(scale, float, y[i] += s * x[i])

volatile unsigned trips = TRIPS, sink;

int main(void) {
  unsigned n = trips;
  sink = sum(n, n) + dot(n, n) + hash(n, n) + table(n, n) + chase(n, n) + mix(n, n) + scale(n, n);
  return 0;
}
