// flood launches kernels on the simulated driver as fast as it can. It says "ready", and answers
// each line LAUNCHES with "result DIGEST". The digest covers values that live across the probed
// calls, in registers, on the stack and on the device, and is the same for the same line.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuModuleLoadData(void **module, const void *image);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuMemAlloc_v2(uint64_t *address, size_t bytes);
int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes);
int cuStreamSynchronize(void *stream);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra);

enum { LAUNCHES_PER_WAIT = 8192 };

static void *kernel;
static uint64_t device_word;

static void check(int status) {
  if (status) {
    printf("CUDA error %d\n", status);
    exit(1);
  }
}

static uint64_t through_device(uint64_t word) {
  uint64_t back = 0;
  check(cuMemcpyHtoD_v2(device_word, &word, sizeof word));
  check(cuStreamSynchronize(NULL));
  check(cuMemcpyDtoH_v2(&back, device_word, sizeof back));
  return back;
}

static uint64_t run(long launches) {
  uint32_t microseconds = 0;
  void *parameters[] = {&microseconds};
  uint64_t digest = 1;
  double sum = 0;
  for (long i = 0; i < launches; i++) {
    check(cuLaunchKernel(kernel, 1 + (digest >> 54), 1, 1, 128, 1, 1, 0, NULL, parameters, NULL));
    digest = digest * 6364136223846793005u + i;
    sum += digest >> 44;
    if (i % LAUNCHES_PER_WAIT == 0)
      digest = through_device(digest);
  }
  return through_device(digest + (uint64_t)sum);
}

int main(void) {
  void *context, *module;
  setlinebuf(stdout);
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, ""));
  check(cuModuleGetFunction(&kernel, module, "flood"));
  check(cuMemAlloc_v2(&device_word, sizeof(uint64_t)));
  puts("ready");
  for (long launches; scanf("%ld", &launches) == 1 && launches > 0;)
    printf("result %016" PRIx64 "\n", run(launches));
  _exit(0); // the simulator's threads are still there
}
