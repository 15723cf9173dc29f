// One thread that plays the firmware of all GPUs: it watches the doorbells and runs the queues.
#pragma once

#include <cstddef>
#include <cstdint>
#include <linux/kfd_ioctl.h>

int create_queue(kfd_ioctl_create_queue_args &);
int destroy_queue(kfd_ioctl_destroy_queue_args &);

// ROCr maps a GPU's doorbells after it has created the first queue there.
void watch_doorbells(uint32_t gpu_id, void *doorbells, size_t bytes);

// Stops watching the doorbells at an address, if there are any, before ROCr unmaps them.
void forget_doorbells(uint64_t address);
