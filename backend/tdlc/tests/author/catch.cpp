// Throws through cleanups, results in registers and frames that grow. `main` returns 42.
static volatile int order, opaque = 1;
struct Guard {
  int id;
  ~Guard() { order = order * 10 + id; }
};
struct Base { int code; };
struct Derived : Base {};

[[gnu::noinline]] long long maybe(int kind) {
  if (kind == 1) throw 7;
  if (kind == 2) throw Derived{{9}};
  if (kind == 3) throw 1.5;
  return 0x100000002;
}

[[gnu::noinline]] long long through(int kind) {
  Guard outer{1};
  volatile char *room = static_cast<char *>(__builtin_alloca(opaque * 24));
  room[0] = 0;
  long long first = maybe(0);
  Guard inner{2};
  return first + maybe(kind) + room[0];
}

[[gnu::noinline]] int caught(int kind, int kept) {
  double scale = opaque * 2.0;
  try {
    try {
      return through(kind) == 0x200000004 ? kept : -1;
    } catch (int code) {
      return code + kept;
    } catch (double) {
      throw;
    }
  } catch (const Base &base) {
    return base.code * scale + kept;
  } catch (...) {
    return -kept;
  }
}

int main() {
  const int expected[] = {100, 107, 118, -100};
  for (int kind = 0; kind < 4; kind++) {
    order = 0;
    if (caught(kind, 99 + opaque) != expected[kind] || order != 21) return kind;
  }
  return 42;
}
