// The job's calls into HIP, each of which is logged.
#pragma once

#include "../common/workload.h"
#include "kernels.h"

constexpr int gpu_count = 2;

void use_gpu(int gpu);

void *allocate_device(size_t bytes);
void *allocate_host(size_t bytes);
void free_device(void *address);
void copy(void *to, const void *from, size_t bytes, hipMemcpyKind);
void copy_async(void *to, const void *from, size_t bytes, hipMemcpyKind, hipStream_t);

hipStream_t create_stream();
hipEvent_t create_event();
void record_event(hipEvent_t, hipStream_t);
void make_stream_wait(hipStream_t, hipEvent_t);
void wait_for(hipStream_t);
void wait_for(hipEvent_t);
void wait_for_gpu();

void launch(const void *kernel, Work, hipStream_t, dim3 grid = 1, dim3 block = 64);

// Goes through the kernels and varies the grid, so that neighbouring launches differ.
void launch_numbered(long number, hipStream_t, uint32_t grid_y = 1);
