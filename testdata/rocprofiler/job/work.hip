#include "rocm/common/hip_api.h"
#include "rocm/common/work.h"
#include "work.h"

#include <string.h>
#include <unistd.h>

__global__ void forward(Work, float *data) { data[0] += 1; }

__global__ void backward(Work, float *data) { data[0] -= 1; }

extern "C" void hipRegisterTracerCallback(int (*)(uint32_t domain, uint32_t op, void *record));

static Activity reported[64];
static size_t reported_count, work_count;

// HIP first asks with no record whether the operation is wanted.
static int report(uint32_t domain, uint32_t op, void *record) {
  if (domain != HIP_OPS || op == OP_BARRIER)
    return -1;
  if (record) {
    Activity &kept = reported[__atomic_fetch_add(&reported_count, 1, __ATOMIC_RELAXED)];
    kept = *static_cast<Activity *>(record);
    if (op == OP_DISPATCH)
      kept.kernel = strdup(kept.kernel);
    __atomic_fetch_add(&work_count, 1, __ATOMIC_RELEASE);
  }
  return 0;
}

size_t run_work(const Activity **records) {
  constexpr size_t bytes = 1 << 20, commands = 5;
  static float on_host[bytes / sizeof(float)];
  float *data;
  reported_count = work_count = 0;
  hipRegisterTracerCallback(report);
  hipMalloc(reinterpret_cast<void **>(&data), bytes);
  hipMemcpy(data, on_host, bytes, hipMemcpyHostToDevice);
  forward<<<1, 64>>>(work_of(300), data);
  backward<<<1, 64>>>(work_of(700), data);
  forward<<<1, 64>>>(work_of(500), data);
  hipMemcpy(on_host, data, bytes / 2, hipMemcpyDeviceToHost);
  hipDeviceSynchronize();
  // HIP reports from a thread of its own.
  while (__atomic_load_n(&work_count, __ATOMIC_ACQUIRE) < commands)
    usleep(1000);
  *records = reported;
  return commands;
}
