// A ring of commands, as the engine sees it.
#pragma once

#include "memory.h"

constexpr int64_t never = INT64_MAX;

class Queue {
public:
  Queue(const Gpu &gpu, const kfd_ioctl_create_queue_args &request)
      : gpu(gpu), ring_(gpu_view(request.ring_base_address)), ring_bytes_(request.ring_size),
        read_index_(gpu_view<uint64_t>(request.read_pointer_address)),
        write_index_(gpu_view<uint64_t>(request.write_pointer_address)) {}

  virtual ~Queue() = default;

  virtual void ring(uint64_t doorbell_value) = 0;

  // Does the next thing that is due, without blocking, and reports whether there was one.
  virtual bool advance() = 0;

  // When advance has work again, if only time stands in its way.
  virtual int64_t due() const = 0;

  const Gpu &gpu;

protected:
  char *const ring_;
  const uint64_t ring_bytes_;
  uint64_t *const read_index_, *const write_index_;
};

Queue *new_aql_queue(const Gpu &, const kfd_ioctl_create_queue_args &);
Queue *new_sdma_queue(const Gpu &, const kfd_ioctl_create_queue_args &);
