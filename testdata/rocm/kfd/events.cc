#include "events.h"

#include "device_files.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <span>

namespace {

struct Event {
  bool exists, is_signal, resets_itself, is_set;
  uint64_t age; // 1 + the times that it has been set
  int waiters;
};

struct Events {
  std::mutex mutex;
  std::condition_variable changed;
  Event by_id[KFD_SIGNAL_EVENT_LIMIT] = {};

  Event *find(uint32_t id) {
    return id < std::size(by_id) && by_id[id].exists ? &by_id[id] : nullptr;
  }
};

template <class Change> int change_event(uint32_t id, Change change) {
  auto &events = immortal<Events>();
  std::lock_guard lock(events.mutex);
  Event *event = events.find(id);
  if (!event)
    return EINVAL;
  change(*event);
  events.changed.notify_all();
  return 0;
}

// One event of one wait. Since KFD 1.14 the wait for a signal may start with the age that the
// caller last saw, so that no interrupt is missed between waits.
class Waiter {
public:
  Waiter(Event &event, kfd_event_data &data) : event_(event), data_(data), was_set_(event.is_set) {
    if (event.is_signal)
      memcpy(&last_age_, &data, sizeof last_age_);
    age_at_start_ = last_age_ ? last_age_ : event.age;
    event.is_set &= !event.resets_itself;
    event.waiters++;
  }

  bool is_woken() const { return was_set_ || event_.age != age_at_start_; }

  void leave(bool completed) {
    event_.waiters--;
    if (completed && last_age_ && is_woken())
      memcpy(&data_, &event_.age, sizeof event_.age);
  }

private:
  Event &event_;
  kfd_event_data &data_;
  bool was_set_;
  uint64_t last_age_ = 0, age_at_start_;
};

} // namespace

int create_event(kfd_ioctl_create_event_args &request) {
  auto &events = immortal<Events>();
  std::lock_guard lock(events.mutex);
  Event *unused = std::find_if(events.by_id + 1, std::end(events.by_id),
                               [](const Event &event) { return !event.exists && !event.waiters; });
  if (unused == std::end(events.by_id))
    return ENOSPC;
  *unused = {true, request.event_type == KFD_IOC_EVENT_SIGNAL, request.auto_reset != 0, false, 1,
             0};
  request.event_id = request.event_trigger_data = request.event_slot_index = unused - events.by_id;
  request.event_page_offset = kfd_offset(Mapping::events, 0);
  return 0;
}

int destroy_event(kfd_ioctl_destroy_event_args &request) {
  return change_event(request.event_id, [](Event &event) { event.exists = false; });
}

int set_event(kfd_ioctl_set_event_args &request) {
  return change_event(request.event_id, [](Event &event) {
    event.is_set = !event.resets_itself || !event.waiters;
    event.age++;
  });
}

int reset_event(kfd_ioctl_reset_event_args &request) {
  return change_event(request.event_id, [](Event &event) { event.is_set = false; });
}

int wait_events(kfd_ioctl_wait_events_args &request) {
  auto &events = immortal<Events>();
  std::unique_lock lock(events.mutex);
  std::span wanted(reinterpret_cast<kfd_event_data *>(request.events_ptr), request.num_events);
  if (!std::ranges::all_of(wanted, [&](auto &data) { return events.find(data.event_id); }))
    return EINVAL;
  std::vector<Waiter> waiters;
  for (kfd_event_data &data : wanted)
    waiters.emplace_back(*events.find(data.event_id), data);
  bool completed = events.changed.wait_for(lock, std::chrono::milliseconds(request.timeout), [&] {
    return request.wait_for_all ? std::ranges::all_of(waiters, &Waiter::is_woken)
                                : std::ranges::any_of(waiters, &Waiter::is_woken);
  });
  for (Waiter &waiter : waiters)
    waiter.leave(completed);
  request.wait_result = completed ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
  return 0;
}

void interrupt(uint32_t event_id) {
  kfd_ioctl_set_event_args request{.event_id = event_id, .pad = 0};
  set_event(request);
}
