#include "buffers.h"

#include "../common/process.h"

#include <condition_variable>
#include <cstring>
#include <list>
#include <memory>
#include <mutex>
#include <sys/prctl.h>
#include <thread>
#include <utility>
#include <vector>

namespace {

struct Buffer {
  bool has_room(size_t bytes) const {
    return !returned && used + bytes <= size && (most_records == 0 || records < most_records);
  }

  uint8_t *bytes = nullptr;
  size_t size = 0, most_records = 0;
  size_t used = 0, records = 0, incomplete = 0;
  bool full = false, returned = false;
  std::vector<uint8_t *> times; // of the complete records
};

struct Ticket {
  std::shared_ptr<Buffer> buffer;
  uint8_t *times;
};

struct Queue {
  std::mutex mutex;
  std::recursive_mutex delivery; // taken first; a flush waits for what the worker is delivering
  std::condition_variable changed;
  std::list<std::shared_ptr<Buffer>> buffers;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  size_t dropped = 0;
  uint32_t period_ms = 0;
  bool worker_is_due = false;
};

Queue &queue = *new Queue;

bool is_full_and_complete(const Buffer &buffer) { return buffer.full && buffer.incomplete == 0; }

void wake_worker_for(const Buffer &buffer) {
  if (is_full_and_complete(buffer) && queue.period_ms == 0) {
    queue.worker_is_due = true;
    queue.changed.notify_one();
  }
}

// How far the client's clock is ahead of Unix time, from the quickest of a few readings.
int64_t client_offset() {
  int64_t offset = 0, quickest = INT64_MAX;
  for (int i = 0; i < 5; i++) {
    int64_t before = unix_ns(), client = client_time(), after = unix_ns();
    if (before <= client && client <= after)
      return 0;
    if (after - before < quickest) {
      quickest = after - before;
      offset = client - before - quickest / 2;
    }
  }
  return offset;
}

void convert_times(const Buffer &buffer) {
  int64_t offset = client_offset();
  for (uint8_t *place : buffer.times) {
    int64_t times[2];
    memcpy(times, place, sizeof times);
    times[0] += offset;
    times[1] += offset;
    memcpy(place, times, sizeof times);
  }
}

void deliver(bool (*is_ready)(const Buffer &)) {
  std::lock_guard delivering(queue.delivery);
  std::unique_lock lock(queue.mutex);
  std::vector<std::shared_ptr<Buffer>> ready;
  for (const auto &buffer : queue.buffers)
    if ((buffer->returned = is_ready(*buffer)))
      ready.push_back(buffer);
  queue.buffers.remove_if([](const auto &buffer) { return buffer->returned; });
  auto complete = queue.complete;
  lock.unlock();
  for (const auto &buffer : ready) {
    convert_times(*buffer);
    complete(nullptr, 0, buffer->bytes, buffer->size, buffer->used);
  }
}

void run_worker() {
  prctl(PR_SET_NAME, "sim-cupti");
  for (;;) {
    std::unique_lock lock(queue.mutex);
    auto is_due = [] { return std::exchange(queue.worker_is_due, false); };
    if (queue.period_ms)
      queue.changed.wait_for(lock, std::chrono::milliseconds(queue.period_ms), is_due);
    else
      queue.changed.wait(lock, is_due);
    lock.unlock();
    deliver(is_full_and_complete);
  }
}

// Asks the client, on the job's thread and without the lock.
std::shared_ptr<Buffer> request_buffer(std::unique_lock<std::mutex> &lock) {
  auto buffer = std::make_shared<Buffer>();
  if (auto request = queue.request) {
    lock.unlock();
    request(&buffer->bytes, &buffer->size, &buffer->most_records);
    lock.lock();
  }
  if (!buffer->bytes)
    return nullptr;
  if (reinterpret_cast<uintptr_t>(buffer->bytes) % ACTIVITY_RECORD_ALIGNMENT)
    die("CUPTI was given a buffer that is not aligned");
  return queue.buffers.emplace_back(buffer);
}

} // namespace

void *reserve(const Record &record) {
  thread_local std::shared_ptr<Buffer> own;
  std::unique_lock lock(queue.mutex);
  if (own && !own->has_room(record.size)) {
    own->full = true;
    wake_worker_for(*own);
    own = nullptr;
  }
  if (!own)
    own = request_buffer(lock);
  if (!own || !own->has_room(record.size)) {
    queue.dropped++;
    return nullptr;
  }
  uint8_t *place = own->bytes + own->used;
  memcpy(place, record.bytes, record.size);
  own->used += record.size;
  own->records++;
  own->incomplete++;
  return new Ticket{own, place + record.times_offset};
}

void work_finished(void *opaque, int64_t start_ns, int64_t end_ns) {
  std::unique_ptr<Ticket> ticket(static_cast<Ticket *>(opaque));
  Buffer &buffer = *ticket->buffer;
  std::lock_guard lock(queue.mutex);
  if (buffer.returned) // by a forced flush
    return;
  int64_t times[] = {start_ns, end_ns};
  memcpy(ticket->times, times, sizeof times);
  buffer.times.push_back(ticket->times);
  buffer.incomplete--;
  wake_worker_for(buffer);
}

// As in NVIDIA's, a later client replaces an earlier one, and gets its buffers.
CUPTI_ENTRY cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (!request || !complete)
    return CUPTI_ERROR_INVALID_PARAMETER;
  std::lock_guard lock(queue.mutex);
  if (!queue.request)
    std::thread(run_worker).detach();
  queue.request = request;
  queue.complete = complete;
  return logged(__func__, CUPTI_SUCCESS);
}

CUPTI_ENTRY cuptiActivityFlushAll(uint32_t flags) {
  if (std::lock_guard lock(queue.mutex); !queue.complete)
    return CUPTI_ERROR_INVALID_OPERATION;
  if (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
    deliver([](const Buffer &) { return true; });
  else
    deliver([](const Buffer &buffer) { return buffer.incomplete == 0; });
  return CUPTI_SUCCESS;
}

CUPTI_ENTRY cuptiActivityFlushPeriod(uint32_t milliseconds) {
  std::lock_guard lock(queue.mutex);
  queue.period_ms = milliseconds;
  queue.worker_is_due = true;
  queue.changed.notify_one();
  return logged(__func__, CUPTI_SUCCESS, milliseconds);
}

CUPTI_ENTRY cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t *dropped) {
  if (!dropped)
    return CUPTI_ERROR_INVALID_PARAMETER;
  std::lock_guard lock(queue.mutex);
  *dropped = std::exchange(queue.dropped, 0);
  return CUPTI_SUCCESS;
}
