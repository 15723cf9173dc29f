// An event names a point in a stream, or the capture that it was last recorded in.
#include "event.h"

#include "../common/process.h"
#include "entry.h"
#include "graph.h"

struct Recording {
  Point point;
  std::weak_ptr<Graph> capture;
  std::shared_ptr<int64_t> reached_ns =
      nullptr; // of a timed event; valid once the point is reached
};

static Recording timed_recording(Stream &stream) {
  auto reached_ns = std::make_shared<int64_t>(unix_ns());
  Point point = stream.end();
  if (!point.reached()) {
    stream.enqueue([reached_ns] { *reached_ns = unix_ns(); });
    point = stream.end();
  }
  return {point, {}, reached_ns};
}

class EventState {
public:
  Recording get() {
    std::lock_guard lock(mutex_);
    return recording_;
  }

  void set(Recording recording) {
    std::lock_guard lock(mutex_);
    recording_ = recording;
  }

private:
  std::mutex mutex_;
  Recording recording_;
};

// Graphs share the state, and may outlive the handle.
struct CUevent_st {
  bool timed;
  std::shared_ptr<EventState> state = std::make_shared<EventState>();
};

Submission event_record(CUevent event) {
  return [state = event->state, timed = event->timed](Stream &stream, bool) {
    state->set(timed ? timed_recording(stream) : Recording{stream.end(), {}});
  };
}

Submission event_wait(CUevent event) {
  return [state = event->state](Stream &stream, bool) { stream.enqueue_wait(state->get().point); };
}

namespace {

CUresult record_event(CUevent event, Stream &stream, unsigned flags) {
  auto graph = stream.capture();
  if (graph && !(flags & CU_EVENT_RECORD_EXTERNAL))
    event->state->set({{}, graph});
  else
    stream.submit(event_record(event));
  return CUDA_SUCCESS;
}

CUresult wait_for_event(Stream &stream, CUevent event, unsigned flags) {
  auto graph = event->state->get().capture.lock();
  if (graph && graph->capturing && !(flags & CU_EVENT_WAIT_EXTERNAL))
    stream.join_capture(graph);
  else
    stream.submit(event_wait(event));
  return CUDA_SUCCESS;
}

} // namespace

ENTRY cuEventCreate(CUevent *event, unsigned flags) {
  *event = new CUevent_st{.timed = !(flags & CU_EVENT_DISABLE_TIMING)};
  return CUDA_SUCCESS;
}

ENTRY cuEventDestroy_v2(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

ENTRY cuEventQuery(CUevent event) {
  return event->state->get().point.reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

ENTRY cuEventSynchronize(CUevent event) {
  event->state->get().point.wait();
  return CUDA_SUCCESS;
}

ENTRY cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
  Recording first = start->state->get(), last = end->state->get();
  if (!first.reached_ns || !last.reached_ns)
    return CUDA_ERROR_INVALID_HANDLE;
  if (!first.point.reached() || !last.point.reached())
    return CUDA_ERROR_NOT_READY;
  *milliseconds = (*last.reached_ns - *first.reached_ns) / 1e6;
  return CUDA_SUCCESS;
}

PTSZ_ENTRIES(cuEventRecord, (CUevent event, CUstream stream),
             record_event(event, STREAM(stream), 0))
PTSZ_ENTRIES(cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags),
             record_event(event, STREAM(stream), flags))
PTSZ_ENTRIES(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
             wait_for_event(STREAM(stream), event, flags))
