// Preloaded in front of the stand-in for CUPTI, so that torch.profiler runs on it. A client that
// looks its functions up in libcupti itself, as gtrace's agent does, never comes here.
#include "../../sim/common/process.h"

#include <cupti.h>
#include <dlfcn.h>

#define NEXT(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_NEXT, #function))

namespace {

// The profiler's clock is the processor's counter, whose rate is not the stand-in's.
CUpti_TimestampCallbackFunc profiler_clock;
CUpti_BuffersCallbackCompleteFunc profiler_complete;

struct Reading {
  int64_t unix_time, ticks;
} first_reading;

Reading read_clocks() {
  Reading best{};
  for (int64_t quickest = INT64_MAX, i = 0; i < 20; i++) {
    int64_t before = unix_ns(), ticks = profiler_clock(), spent = unix_ns() - before;
    if (spent < quickest) {
      quickest = spent;
      best = {before + spent / 2, ticks};
    }
  }
  return best;
}

// The stand-in's other records have their times where a kernel's has.
static_assert(offsetof(CUpti_ActivityKernel9, start) == offsetof(CUpti_ActivityMemcpy6, start) &&
              offsetof(CUpti_ActivityKernel9, start) ==
                  offsetof(CUpti_ActivityMemcpyPtoP4, start) &&
              offsetof(CUpti_ActivityKernel9, start) == offsetof(CUpti_ActivityMemset4, start));

void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
  Reading now = read_clocks();
  double rate = double(now.ticks - first_reading.ticks) / (now.unix_time - first_reading.unix_time);
  auto in_ticks = [&](int64_t time) { return now.ticks + int64_t((time - now.unix_time) * rate); };
  for (CUpti_Activity *record = nullptr;
       cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    auto *work = reinterpret_cast<CUpti_ActivityKernel9 *>(record);
    work->start = in_ticks(work->start);
    work->end = in_ticks(work->end);
  }
  profiler_complete(context, stream, buffer, size, used);
}

} // namespace

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  profiler_clock = clock;
  first_reading = read_clocks();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc completed) {
  profiler_complete = completed;
  return NEXT(cuptiActivityRegisterCallbacks)(request, profiler_clock ? complete : completed);
}

// These concern records of the host's calls, which the stand-in does not make.

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind, uint64_t) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind, uint64_t *) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t *, void *) {
  return CUPTI_ERROR_NOT_SUPPORTED;
}

CUptiResult cuptiFinalize() { return CUPTI_ERROR_NOT_SUPPORTED; }
