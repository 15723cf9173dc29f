// Stays for good in the place that its argument names.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cuStreamSynchronize(long how);

__attribute__((noinline)) static void wait_deep_in_the_stack(void) {
  volatile char depth[512];
  depth[0] = (char)cuStreamSynchronize(0);
}

// Its buffer still holds the return addresses of the wait before it.
__attribute__((noinline)) static void read_over_stale_frames(void) {
  char buffer[2048];
  int ends[2];
  if (pipe(ends) == 0 && read(ends[0], buffer, sizeof buffer) < 0)
    exit(1);
}

int main(int count, char **arguments) {
  if (count != 2)
    return 2;
  puts("ready");
  fflush(stdout);
  wait_deep_in_the_stack();
  if (strcmp(arguments[1], "read") == 0)
    read_over_stale_frames();
  while (strcmp(arguments[1], "compute") == 0) {
  }
  return cuStreamSynchronize(atol(arguments[1])) + 1;
}
