#include "call_log.h"

#include "../common/nccl_abi.h"

#include <atomic>
#include <cstring>

namespace {

std::atomic<int> current_step = -1;
std::atomic<uint64_t> last_call_id;
thread_local bool thread_is_capturing;

bool is_error(Library library, int64_t result) {
  switch (library) {
  case Library::nvtx:
    return false;
  case Library::nccl:
    return result != ncclSuccess && result != ncclInProgress;
  default:
    return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
  }
}

} // namespace

void set_step(int step) {
  current_step = step;
  simulator().set_step(step);
}

void set_capturing(bool capturing) { thread_is_capturing = capturing; }

bool is_capturing() { return thread_is_capturing; }

void use_own_device() { call(RUNTIME(cudaSetDevice), kind("other"), number_setting("JOB_DEVICE")); }

Fields kind(const char *name) { return Fields().add("kind", name); }

LoggedCall::LoggedCall(const std::string &api, const Fields &fields)
    : api_(api), id_(++last_call_id) {
  log_truth("call", Fields(fields)
                        .add("id", id_)
                        .add("api", api)
                        .add("tid", gettid())
                        .add("step", current_step.load())
                        .flag("captured", thread_is_capturing)
                        .add("before_ns", unix_ns()));
}

void LoggedCall::returned(Library library, int64_t result, Output output) {
  int64_t now = unix_ns();
  Fields fields;
  fields.add("id", id_).add("after_ns", now).add("result", result);
  if (output.key) {
    uint64_t value;
    memcpy(&value, output.variable, sizeof value);
    fields.add(output.key, value);
  }
  log_truth("return", fields);
  if (is_error(library, result))
    die(api_ + " returned " + std::to_string(result));
}
