/* Each program checks itself, and ends by printing "ok". */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))
#define DONE return puts("ok") < 0

/* Keeps the front end from working out the answer. */
#define APART __attribute__((noinline))
#define UNKNOWN(value) ({ volatile __typeof__(value) hidden = (value); hidden; })
