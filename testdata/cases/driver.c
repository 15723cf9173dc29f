// A libcuda.so.1 with few functions, since some kernels take long to close each probe.
#include "driver.h"

#include <semaphore.h>
#include <unistd.h>

sem_t stuck_wait_began;

__attribute__((constructor)) static void initialise(void) { sem_init(&stuck_wait_began, 0, 0); }

// It returns the sum of its dimensions, by which the job knows that they arrived unharmed.
int cuLaunchKernel(void *, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned, void *, void **, void **) {
  return grid_x + grid_y + grid_z + block_x + block_y + block_z;
}

int cuStreamSynchronize(void *stream) {
  if (stream == STUCK_STREAM) {
    sem_post(&stuck_wait_began);
    for (;;)
      pause();
  }
  usleep(1000);
  return 0;
}
