// After a line of input, captures a launch of each of HIP 7's two kinds. The second is on a stream
// that has joined the capture. The structs have the members of hip_runtime_api.h.
#include <stdio.h>

typedef struct {
  unsigned x, y, z;
} dim3;

struct runtime_config {
  dim3 grid, block;
  size_t shared_bytes;
  void *stream, *attributes;
  unsigned attribute_count;
};

struct driver_config {
  unsigned grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes;
  void *stream, *attributes;
  unsigned attribute_count;
};

int hipLaunchKernelExC(const struct runtime_config *, void (*stub)(void), void **arguments);
int hipDrvLaunchKernelEx(const struct driver_config *, void *function, void **, void **);
int hipStreamBeginCapture(void *stream, int mode);
int hipEventRecordWithFlags(void *event, void *stream, unsigned flags);
int hipStreamWaitEvent(void *stream, void *event, unsigned flags);

int main(void) {
  void *origin = (void *)0xa0, *joined = (void *)0xb0, *event = (void *)0xe0;
  puts("ready");
  fflush(stdout);
  getchar();
  hipStreamBeginCapture(origin, 0);
  hipLaunchKernelExC(&(struct runtime_config){{2, 3, 4}, {5, 6, 7}, 8, origin, NULL, 0}, NULL,
                     NULL);
  hipEventRecordWithFlags(event, origin, 0);
  hipStreamWaitEvent(joined, event, 0);
  hipDrvLaunchKernelEx(&(struct driver_config){9, 8, 7, 6, 5, 4, 3, joined, NULL, 0}, NULL, NULL,
                       NULL);
}
