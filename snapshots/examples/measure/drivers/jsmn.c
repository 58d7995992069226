#define JSMN_HEADER
#include "jsmn.h"
#include "sample.h"

static const char text[] =
    "{\"sensor\": \"imu\\u00b0\", \"rate\": 416, \"axes\": [{\"name\": \"x\", \"scale\": -0.061, \"on\": true},"
    " {\"name\": \"y\", \"scale\": 1.2e-3, \"on\": false}], \"filter\": {\"taps\": [3, 14, 15, 92], \"kind\": null}}";

int main(void) {
  jsmntok_t tokens[64];
  uint32_t total = 0;
  for (int round = 0; round < 300; round++) {
    jsmn_parser parser;
    jsmn_init(&parser);
    total += jsmn_parse(&parser, text, sizeof text - 1, tokens, 64);
  }
  show(total);
  return 0;
}
