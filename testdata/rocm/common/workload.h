// The life of a job: set-up, warm-up, the gate, the steps, and the second gate.
#pragma once

#include "call_log.h"
#include "gate.h"

#include <map>
#include <memory>

class Workload {
public:
  virtual ~Workload() = default;
  virtual void step(bool warming_up) = 0;
};

using Workloads = std::map<std::string, std::unique_ptr<Workload> (*)()>;

template <class Kind> std::unique_ptr<Workload> make_workload() { return std::make_unique<Kind>(); }

inline Workloads &workloads() {
  static Workloads all;
  return all;
}

// Offers a workload under the name that rocm.Options gives it.
#define WORKLOAD(name, Kind)                                                                       \
  const auto offered_##Kind = workloads().emplace(name, make_workload<Kind>)

// The warm-up only has to make the queues and load the code.
inline long launches_per_step(bool warming_up) {
  long wanted = number_setting("JOB_LAUNCHES");
  return warming_up ? std::min(wanted, 16L) : wanted;
}

inline uint32_t kernel_us() {
  static const uint32_t microseconds = number_setting("JOB_KERNEL_US");
  return microseconds;
}

inline void run_workload() {
  auto chosen = workloads().find(text_setting("JOB_WORKLOAD"));
  if (chosen == workloads().end())
    die("unknown workload " + text_setting("JOB_WORKLOAD"));
  auto workload = chosen->second();
  for (long left = number_setting("JOB_WARMUP"); left > 0; left--) {
    current_step++;
    workload->step(true);
  }
  gate_ready();
  // A negative number of steps never runs out.
  for (long left = number_setting("JOB_STEPS"); left != 0 && !gate_stopped(); left--) {
    current_step++;
    workload->step(false);
  }
  current_step = -1;
  gate_done();
}
