// The two functions of the CUDA driver that the small job calls.
#pragma once

typedef int launch_kernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z,
                          unsigned shared_bytes, void *stream, void **parameters, void **extra);
typedef int stream_synchronize(void *stream);

launch_kernel cuLaunchKernel;
stream_synchronize cuStreamSynchronize;

#define STREAM ((void *)0x5000)
// A wait for this stream posts the semaphore, and never returns.
#define STUCK_STREAM ((void *)0x6000)
#define STUCK_SEMAPHORE "stuck_wait_began"
