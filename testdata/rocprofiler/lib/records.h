// The layouts and functions of roctracer and rocprofiler that gtrace reads.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum : uint32_t { HSA_API, HSA_OPS, HIP_OPS, HIP_API };

enum : uint32_t { OP_DISPATCH, OP_COPY, OP_BARRIER, OP_SAMPLE };

// activity_record_t
struct Activity {
  uint32_t domain, command, op;

  union {
    struct {
      uint64_t correlation, begin, end;
    } work;

    struct {
      uint32_t engine;
      uint64_t cycle, pc;
    } sample;
  };

  int device;
  uint64_t queue;

  union {
    size_t bytes;
    const char *kernel;
  };
};

using ActivityCallback = void (*)(uint32_t op, void *record, void *argument);

// The records of rocprofiler's second API.
struct Header {
  enum : uint32_t { DISPATCH = 0, TRACER = 1, SAMPLE = 3 } variant;

  uint64_t id;
};

struct TracerRecord {
  Header header;
  uint64_t external_id;
  uint32_t domain, op;
  const void *arguments;
#if ROCM_VERSION < 507
  size_t arguments_size;
#endif
  uint64_t correlation, begin, end, device, queue;
  uint32_t thread;
#if ROCM_VERSION >= 507
  uint32_t phase;
  const char *kernel;
#endif
};

struct DispatchRecord {
  Header header;
  uint64_t kernel, device, queue, begin, end;
  uint64_t counters_and_properties[15];
};

struct SampleRecord {
  Header header;
  uint64_t dispatch, time, pc;
  uint32_t engine;
  uint64_t device;
};

#pragma GCC visibility push(default)
extern "C" {
int roctracer_next_record(const Activity *, const Activity **next);

bool InitActivityCallback(void *callback, void *argument);
int rocprofiler_next_record(const Header *, const Header **next, uint64_t session, uint64_t buffer);
int rocprofiler_query_kernel_info(int what, uint64_t kernel, const char **name);

// What the real library would do of its own accord.
void stand_in_deliver(Activity *);
uint64_t stand_in_add_kernel(const char *name);
}
#pragma GCC visibility pop
