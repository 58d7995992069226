/* Runs frames.c, and from each call has libgcc unwind to `main`, where it must find what `main` left in its registers. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

#if defined(__arm__)
static const int kept[] = {4, 5, 6, 7, 8, 9, 10, 11};
#elif defined(__aarch64__)
static const int kept[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#else
static const int kept[] = {8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27};
#endif

int root(void);

static uintptr_t in_main, expected[16];
static int probes, reached;

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *unused) {
  if ((_Unwind_GetIP(context) | 1) != (in_main | 1)) return _URC_NO_REASON;
  for (unsigned index = 0; index < sizeof kept / sizeof *kept; index++) {
    uintptr_t value = _Unwind_GetGR(context, kept[index]);
    if (probes == 1) expected[index] = value;
    if (value != expected[index]) printf("register %d at probe %d\n", kept[index], probes), exit(1);
  }
  reached++;
  return _URC_END_OF_STACK;
}

int probe(int value) {
  probes++;
  _Unwind_Backtrace(visit, 0);
  if (reached != probes) printf("lost at probe %d\n", probes), exit(1);
  return value + 1;
}

__attribute__((noinline)) static int run(void) {
  in_main = (uintptr_t)__builtin_return_address(0);
  return probe(0) + root() + probe(0);
}

extern char __eh_frame_start[];
void __register_frame_info(const void *table, void *object);

int main(void) {
#if !defined(__arm__)
  static void *object[16];
  __register_frame_info(__eh_frame_start, object);
#endif
  run();
  return puts(probes > 50 ? "ok" : "few") < 0;
}
