// Unwinds through cleanups with libgcc alone. It exits with 42.
#include <unwind.h>

void exit(int), __register_frame_info(const void *, void *);
extern char __eh_frame_start[];

static volatile int order;
static void leave(int *id) { order = order * 10 + *id; }

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
                                struct _Unwind_Exception *exception, struct _Unwind_Context *context, void *argument) {
  if (order > 10) exit(order);
  return _URC_NO_REASON;
}

__attribute__((noinline)) int raise(int really) {
  static struct _Unwind_Exception exception;
  if (really) _Unwind_ForcedUnwind(&exception, stop, 0);
  return 4;
}

__attribute__((noinline)) int inner(int outer_id) {
  __attribute__((cleanup(leave))) int outer = outer_id;
  __attribute__((cleanup(leave))) int own = raise(order);
  return raise(1);
}

int main(void) {
#ifndef __arm__
  static void *object[8];
  __register_frame_info(__eh_frame_start, object);
#endif
  volatile int id = 2;
  return inner(id) + 1;
}
