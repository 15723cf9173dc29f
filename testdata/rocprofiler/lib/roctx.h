// The functions of one library that provides roctx.
#pragma once

#include <stdint.h>

struct roctx {
  void (*mark)(const char *);
  int (*push)(const char *);
  int (*pop)(void);
  uint64_t (*start)(const char *);
  void (*stop)(uint64_t);
};
