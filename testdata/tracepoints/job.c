// Maps the library that its argument names, and passes each line of its input to the test module.
// A new thread does so, as HIP's own threads make the calls of a real job. It answers each line.
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *pass_on(void *order) {
  int driver = open("/proc/test_driver", O_WRONLY);
  if (driver < 0 || write(driver, order, strlen(order)) < 0)
    err(1, "%s", (char *)order);
  close(driver);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 2)
    errx(2, "usage: %s LIBRARY", argv[0]);
  if (!dlopen(argv[1], RTLD_NOW))
    errx(1, "%s", dlerror());
  setlinebuf(stdout);
  puts("ready");
  for (char order[128]; fgets(order, sizeof order, stdin); puts("done")) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, pass_on, order) || pthread_join(thread, NULL))
      errx(1, "cannot run a thread");
  }
}
