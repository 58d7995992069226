#include <math.h>
#include <stdio.h>
#include <stdlib.h>

extern volatile char __tdlc_host[];

static int put(char character, FILE *file) { return __tdlc_host[0] = character; }
static FILE console = FDEV_SETUP_STREAM(put, NULL, NULL, _FDEV_SETUP_WRITE);
FILE *const stdout = &console;

int main(void) {
  double *angle = malloc(sizeof *angle);
  sscanf("0.5", "%lf", angle);
  printf("sin(%g) = %.6f\n", *angle, sin(*angle));
  return 0;
}
