// A job with a profiler's tool in it. The records of its work are the real HIP's, and the samples
// are made up. Its argument names the way by which they all pass.
#include "rocm/common/gate.h"
#include "work.h"

#include <stdlib.h>
#include <sys/mman.h>

namespace {

struct Sample {
  uint32_t engine;
  uint64_t cycle, pc;
};

const Activity *work;
size_t work_size;
Sample samples[4];

Activity pool[32];
size_t pool_size;

Activity as_activity(const Sample &sample, uint32_t domain) {
  Activity record = {};
  record.domain = domain;
  record.op = OP_SAMPLE;
  record.sample = {sample.engine, sample.cycle, sample.pc};
  return record;
}

Activity as_call(Activity record) {
  record.domain = HIP_API;
  return record;
}

void walk_pool() {
  for (const Activity *record = pool; record < pool + pool_size;)
    roctracer_next_record(record, &record);
}

void through_roctracer() {
  for (size_t i = 0; i < work_size; i++) {
    pool[pool_size++] = as_call(work[i]);
    pool[pool_size++] = work[i];
  }
  for (const Sample &sample : samples)
    pool[pool_size++] = as_activity(sample, HSA_OPS);
  walk_pool();
}

// As roctracer's does, the callback copies each sample into the pool.
void on_sample(uint32_t, void *record, void *) {
  pool[pool_size] = *static_cast<Activity *>(record);
  pool[pool_size++].domain = HSA_OPS;
}

void through_callback(bool then_pool) {
  for (const Sample &sample : samples) {
    Activity record = as_activity(sample, 0);
    stand_in_deliver(&record);
  }
  if (then_pool)
    walk_pool();
}

void through_new_callback() {
  InitActivityCallback(reinterpret_cast<void *>(on_sample), nullptr);
  for (; !gate_stopped(); usleep(20'000)) {
    pool_size = 0;
    through_callback(false);
  }
}

// A buffer that is filled from its end, after which nothing is mapped.
class Buffer {
public:
  Buffer() {
    auto *pages = static_cast<char *>(
        mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    begin = end = pages + page;
    mprotect(end, page, PROT_NONE);
  }

  template <class Record> void prepend(const Record &record) {
    memcpy(begin -= sizeof record, &record, sizeof record);
  }

  void walk() const {
    for (auto *record = reinterpret_cast<const Header *>(begin);
         reinterpret_cast<const char *>(record) < end;) {
      const char *name;
      if (record->variant == Header::DISPATCH)
        rocprofiler_query_kernel_info(0, reinterpret_cast<const DispatchRecord *>(record)->kernel,
                                      &name);
      rocprofiler_next_record(record, &record, 1, 1);
    }
  }

private:
  static constexpr size_t page = 4096;
  char *begin, *end;
};

TracerRecord as_tracer_record(const Activity &activity) {
  TracerRecord record = {};
  record.header.variant = Header::TRACER;
  record.domain = activity.domain;
  record.op = activity.command;
  record.correlation = activity.work.correlation;
  record.begin = activity.work.begin;
  record.end = activity.work.end;
  record.device = activity.device;
  record.queue = activity.queue;
#if ROCM_VERSION >= 507
  record.kernel = activity.op == OP_DISPATCH ? activity.kernel : nullptr;
#endif
  return record;
}

DispatchRecord as_dispatch_record(const Activity &a) {
  uint64_t kernel = stand_in_add_kernel(a.kernel), device = a.device;
  return {{Header::DISPATCH, 0}, kernel, device, a.queue, a.work.begin, a.work.end, {}};
}

void through_buffer(bool dispatches) {
  Buffer buffer;
  for (const Sample &sample : samples)
    buffer.prepend(
        SampleRecord{{Header::SAMPLE, 0}, 1, work[1].work.begin, sample.pc, sample.engine, 2});
  for (size_t i = 0; i < work_size; i++) {
    buffer.prepend(as_tracer_record(as_call(work[i])));
    if (dispatches && work[i].op == OP_DISPATCH)
      buffer.prepend(as_dispatch_record(work[i]));
    else
      buffer.prepend(as_tracer_record(work[i]));
  }
  buffer.walk();
}

void run() {
  work_size = run_work(&work);
  uint64_t forward = entry_of("_Z7forward4WorkPf.kd"), backward = entry_of("_Z8backward4WorkPf.kd");
  samples[0] = {0, 1000, forward};
  samples[1] = {1, 2000, forward + 8};
  samples[2] = {2, 3000, backward + 4};
  samples[3] = {3, 4000, 0x1000};
}

} // namespace

int main(int count, char **arguments) {
  auto is = [&](const char *way) { return count == 2 && strcmp(arguments[1], way) == 0; };
  run();
  if (is("callback") || is("callback-and-pool"))
    InitActivityCallback(reinterpret_cast<void *>(on_sample), nullptr);
  gate_ready();
  run();
  if (is("pool"))
    through_roctracer();
  else if (is("callback") || is("callback-and-pool"))
    through_callback(is("callback-and-pool"));
  else if (is("new-callback"))
    through_new_callback();
  else
    through_buffer(is("dispatches"));
  gate_done();
}
