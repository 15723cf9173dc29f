// What the tests load. They give each copy a soname of its own.
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int starts;

int start(void) {
  dprintf(1, "started %d\n", ++starts);
  return 0;
}

int start_and_fail(void) { return EXDEV; }
