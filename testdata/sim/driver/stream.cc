#include "stream.h"

#include "graph.h"

#include <sys/prctl.h>
#include <thread>
#include <vector>

namespace {

constexpr uint32_t first_stream_id = 7; // NVIDIA's driver keeps the first few for itself

std::mutex streams_mutex;
auto &streams = *new std::vector<Stream *>;

std::vector<Stream *> all_streams() {
  std::lock_guard lock(streams_mutex);
  return streams;
}

} // namespace

bool Point::reached() const {
  if (!stream)
    return true;
  std::lock_guard lock(stream->mutex_);
  return stream->finished_ >= operations;
}

void Point::wait() const {
  if (!stream)
    return;
  std::unique_lock lock(stream->mutex_);
  stream->work_finished_.wait(lock, [this] { return stream->finished_ >= operations; });
}

Stream::Stream(bool blocking, CUstream special_handle)
    : blocking_(blocking),
      handle_(special_handle ? special_handle : reinterpret_cast<CUstream>(this)) {
  std::lock_guard lock(streams_mutex);
  id_ = first_stream_id + streams.size();
  streams.push_back(this);
}

Stream &Stream::create(bool blocking) { return *new Stream(blocking, nullptr); }

Stream &Stream::of(CUstream handle) {
  if (handle == CU_STREAM_LEGACY) {
    static Stream *legacy = new Stream(false, handle);
    return *legacy;
  }
  if (handle == CU_STREAM_PER_THREAD) {
    thread_local std::shared_ptr<Stream> own(new Stream(true, handle),
                                             [](Stream *stream) { stream->destroy(); });
    return *own;
  }
  return *reinterpret_cast<Stream *>(handle);
}

void Stream::synchronize_all() {
  for (Stream *stream : all_streams())
    stream->last_queued().wait();
}

void Stream::submit(const Submission &submission) {
  if (auto graph = capture())
    graph->add(submission);
  else
    submission(*this, false);
}

void Stream::enqueue(std::function<void()> operation) {
  follow_legacy_order();
  push(std::move(operation));
}

void Stream::enqueue_wait(Point point) {
  follow_legacy_order();
  push_wait(point);
}

Point Stream::end() {
  follow_legacy_order();
  return last_queued();
}

void Stream::destroy() {
  std::lock_guard lock(mutex_);
  destroyed_ = true;
  work_arrived_.notify_one();
}

std::shared_ptr<Graph> Stream::capture() {
  std::lock_guard lock(mutex_);
  auto graph = capture_.lock();
  return graph && graph->capturing ? graph : nullptr;
}

void Stream::join_capture(std::shared_ptr<Graph> graph) {
  std::lock_guard lock(mutex_);
  capture_ = graph;
}

// The legacy stream waits for all blocking streams, and they wait for it.
void Stream::follow_legacy_order() {
  if (blocking_)
    push_wait(of(CU_STREAM_LEGACY).last_queued());
  if (handle_ == CU_STREAM_LEGACY)
    for (Stream *other : all_streams())
      if (other->blocking_)
        push_wait(other->last_queued());
}

Point Stream::last_queued() {
  std::lock_guard lock(mutex_);
  return {this, queued_};
}

// NVIDIA's driver starts a thread of this name with the first context.
static void idle_event_handler() {
  prctl(PR_SET_NAME, "cuda-EvtHandlr");
  for (;;)
    std::this_thread::sleep_for(std::chrono::hours(1));
}

void Stream::push(std::function<void()> operation) {
  static std::once_flag context_used;
  std::call_once(context_used, [] { std::thread(idle_event_handler).detach(); });
  std::unique_lock lock(mutex_);
  queue_.push_back(std::move(operation));
  if (queued_++ == 0)
    std::thread(&Stream::run, this).detach();
  lock.unlock();
  work_arrived_.notify_one();
}

void Stream::push_wait(Point point) {
  if (point.stream != this && !point.reached())
    push([point] { point.wait(); });
}

void Stream::run() {
  prctl(PR_SET_NAME, "sim-stream");
  prctl(PR_SET_TIMERSLACK, 1); // the default of 50 us would stretch short kernels
  std::unique_lock lock(mutex_);
  for (;;) {
    work_arrived_.wait(lock, [this] { return destroyed_ || !queue_.empty(); });
    if (queue_.empty())
      return;
    {
      auto operation = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      operation();
    }
    lock.lock();
    finished_++;
    work_finished_.notify_all();
  }
}
