// A libcuda that waits as NVIDIA's does by default, by spinning, or else by sleeping.
#include <sched.h>
#include <time.h>
#include <unistd.h>

enum { DONE, SPIN, YIELD, SLEEP };

__attribute__((noinline)) static void poll_once(long how) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (how == YIELD)
    sched_yield();
  if (how == SLEEP)
    usleep(100000);
}

int cuStreamSynchronize(long how) {
  do
    poll_once(how);
  while (how != DONE);
  return 0;
}
