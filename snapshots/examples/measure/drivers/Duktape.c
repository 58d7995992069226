#include <sys/time.h>

#include "duktape.h"
#include "sample.h"

static const char script[] =
    "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
    "var rows = [];"
    "for (var i = 0; i < 100; i++) rows.push({name: 'row' + (i * 37 % 101), half: i >> 1});"
    "rows.sort(function (a, b) { return a.name < b.name ? -1 : 1; });"
    "JSON.parse(JSON.stringify(rows)).length + JSON.stringify(rows).replace(/[aeiou]+/g, '').length + fib(14)";

int gettimeofday(struct timeval *now, void *zone) {
  *now = (struct timeval){0};
  return 0;
}

void abort(void) { __builtin_trap(); }

int main(void) {
  duk_context *context = duk_create_heap_default();
  if (!context || duk_peval_string(context, script)) return 1;
  show(duk_get_int(context, -1));
  duk_destroy_heap(context);
  return 0;
}
