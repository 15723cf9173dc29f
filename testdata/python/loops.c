// The timed loops of bench.py.
#include <time.h>

// The least that a uprobe can cost is measured here: the kernel emulates a push.
__asm__(".pushsection .text\n"
        ".globl bench_empty\n"
        ".type bench_empty, @function\n"
        "bench_empty: push %rbp; pop %rbp; ret\n"
        ".size bench_empty, . - bench_empty\n"
        ".popsection");

typedef int launch(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned shared_bytes, void *stream, void **parameters, void **extra);

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

// Returns the nanoseconds of one call. An uninitialised driver does not look at the handle.
double time_loop(launch *call, long calls) {
  static char function;
  double start = now_ns();
  for (long i = 0; i < calls; i++)
    call(&function, 128, 1, 1, 256, 1, 1, 0, 0, 0, 0);
  return (now_ns() - start) / calls;
}
