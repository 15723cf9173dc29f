// A stream is a thread that runs operations in order.
#pragma once

#include <condition_variable>
#include <cuda.h>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

struct Graph;
class Stream;

// A place in a stream's queue. The default one has always been reached.
struct Point {
  Stream *stream = nullptr;
  uint64_t operations = 0;

  bool reached() const;
  void wait() const;
};

// Puts work on a stream: at once, or on each replay of the graph that captured it.
using Submission = std::function<void(Stream &, bool replayed)>;

// Streams are never freed, since events may point into them after they are destroyed.
class Stream {
public:
  static Stream &create(bool blocking);
  static Stream &of(CUstream handle);
  static void synchronize_all();

  CUstream handle() const { return handle_; }

  // The small number by which CUPTI knows it.
  uint32_t id() const { return id_; }

  void submit(const Submission &submission);
  void enqueue(std::function<void()> operation);
  void enqueue_wait(Point point);
  Point end();
  void destroy();

  // The graph that this stream is being captured into, or null.
  std::shared_ptr<Graph> capture();
  void join_capture(std::shared_ptr<Graph> graph);

private:
  friend Point;

  Stream(bool blocking, CUstream special_handle);
  void follow_legacy_order();
  Point last_queued();
  void push(std::function<void()> operation);
  void push_wait(Point point);
  void run();

  const bool blocking_;
  const CUstream handle_;
  uint32_t id_;
  std::mutex mutex_;
  std::condition_variable work_arrived_, work_finished_;
  std::deque<std::function<void()>> queue_;
  uint64_t queued_ = 0, finished_ = 0;
  bool destroyed_ = false;
  std::weak_ptr<Graph> capture_;
};

inline Submission host_call(CUhostFn function, void *data) {
  return [=](Stream &stream, bool) { stream.enqueue([=] { function(data); }); };
}
