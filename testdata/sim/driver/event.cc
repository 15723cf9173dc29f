// An event names a point in a stream, or the capture that it was last recorded in.
#include "event.h"

#include "entry.h"
#include "graph.h"

struct Recording {
  Point point;
  std::weak_ptr<Graph> capture;
};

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
  std::shared_ptr<EventState> state = std::make_shared<EventState>();
};

Submission event_record(CUevent event) {
  return [state = event->state](Stream &stream, bool) { state->set({stream.end(), {}}); };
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

ENTRY cuEventCreate(CUevent *event, unsigned) {
  *event = new CUevent_st;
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

PTSZ_ENTRIES(cuEventRecord, (CUevent event, CUstream stream),
             record_event(event, STREAM(stream), 0))
PTSZ_ENTRIES(cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags),
             record_event(event, STREAM(stream), flags))
PTSZ_ENTRIES(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
             wait_for_event(STREAM(stream), event, flags))
