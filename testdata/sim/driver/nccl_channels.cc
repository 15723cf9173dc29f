#include "nccl_channels.h"

#include "gpu_timer.h"
#include "nccl_layout.h"

#include <algorithm>
#include <atomic>

namespace {

struct RingSlot {
  uint64_t counter, timestamp;
};

bool has_rings() {
  static const bool has = Member::exists("ncclDevProfiler");
  return has;
}

// 2.28 renamed ncclDevComm.
Member in_device_comm(const std::string &path) {
  bool renamed = Member::exists("ncclKernelCommAndChannels");
  return Member((renamed ? "ncclKernelCommAndChannels." : "ncclDevCommAndChannels.") + path);
}

uint64_t &work_counter(char *device_comm, int channel) {
  static const Member channels = in_device_comm("channels");
  char *own = channels.address(device_comm) + channel * NCCL("ncclDevChannel").size();
  return *reinterpret_cast<uint64_t *>(NCCL("ncclDevChannel.workCounter").address(own));
}

RingSlot &ring_slot(char *device_comm, bool stops, int channel, uint64_t counter) {
  static const Member started = in_device_comm("comm.workStarted");
  static const Member completed = in_device_comm("comm.workCompleted");
  size_t slots = NCCL("ncclDevProfiler").size() / sizeof(RingSlot);
  RingSlot *rings = (stops ? completed : started).pointer<RingSlot>(device_comm);
  return rings[channel * slots + counter % slots];
}

bool is_profiled(Batch::Type type, const char *work) {
  if (!has_rings() || type == Batch::Type::broadcasts)
    return false;
  return type == Batch::Type::transfers ? NCCL("ncclDevWorkP2p.profilerEnabled").number(work)
                                        : NCCL("ncclDevWorkColl.profilerEnabled").number(work);
}

Fields describe_collective(const char *work) {
  int between = NCCL("ncclDevWorkColl.channelHi").integer(work) -
                NCCL("ncclDevWorkColl.channelLo").integer(work) - 1;
  return Fields()
      .add("type", "collective")
      .add("send", NCCL("ncclDevWorkColl.sendbuff").number(work))
      .add("receive", NCCL("ncclDevWorkColl.recvbuff").number(work))
      .add("peer", NCCL("ncclDevWorkColl.root").integer(work))
      .add("count", NCCL("ncclDevWorkColl.cbd.countLo").number(work) +
                        NCCL("ncclDevWorkColl.cbd.countMid").number(work) * std::max(between, 0) +
                        NCCL("ncclDevWorkColl.cbd.countHi").number(work));
}

Fields describe_send(const char *work) {
  return Fields()
      .add("type", "send")
      .add("send", NCCL("ncclDevWorkP2p.sendAddr").number(work))
      .add("peer", NCCL("ncclDevWorkP2p.sendRank").integer(work))
      .add("count", NCCL("ncclDevWorkP2p.sendBytes").number(work));
}

Fields describe_receive(const char *work) {
  return Fields()
      .add("type", "receive")
      .add("receive", NCCL("ncclDevWorkP2p.recvAddr").number(work))
      .add("peer", NCCL("ncclDevWorkP2p.recvRank").integer(work))
      .add("count", NCCL("ncclDevWorkP2p.recvBytes").number(work));
}

using Describe = Fields (*)(const char *work);

// A transfer pairs a send with a receive, and either may use fewer channels than the other.
std::vector<Describe> tasks_on(int channel, Batch::Type type, const char *work) {
  if (type == Batch::Type::broadcasts)
    return {};
  if (type == Batch::Type::collectives)
    return {describe_collective};
  // Versions order the parts differently, but agree for the test bed's two channels.
  int part = (channel - NCCL("ncclDevWorkP2p.channelBase").integer(work)) &
             (NCCL("ncclDevWorkP2p.nP2pChannels").integer(work) - 1);
  std::vector<Describe> tasks;
  if (part < NCCL("ncclDevWorkP2p.nSendChannels").integer(work))
    tasks.push_back(describe_send);
  if (part < NCCL("ncclDevWorkP2p.nRecvChannels").integer(work))
    tasks.push_back(describe_receive);
  return tasks;
}

} // namespace

// Lengths lie on a ladder, so that no two channels of a batch and no two successive batches of a
// channel are alike, and the longest channel is a different one each time.
ChannelRun::ChannelRun(const NcclWork &work, char *device_comm, int device, uint64_t serial,
                       int64_t length_ns)
    : device_comm_(device_comm), device_(device) {
  constexpr int64_t levels = 3, gap_ns = 500;
  const int64_t rung = std::min<int64_t>(5000, length_ns / 60), channels = work.batches.size();
  int64_t most_batches = 1, place = 0;
  for (const auto &[_, batches] : work.batches)
    most_batches = std::max<int64_t>(most_batches, batches.size());
  int64_t shortest = std::max(length_ns / most_batches - (levels + 1) * channels * rung, rung);

  for (const auto &[channel, batches] : work.batches) {
    int64_t time = began_ + place * rung * 3 / 5;
    uint64_t turn = serial;
    for (const Batch &batch : batches) {
      int64_t start = time + gap_ns;
      time =
          start + gap_ns + shortest + rung * ((place + turn) % channels + turn % levels * channels);
      spans_.push_back({channel,
                        &batch,
                        &batch == &batches.front(),
                        &batch == &batches.back(),
                        start,
                        time,
                        {}});
      count_works(spans_.back());
      turn++;
    }
    place++;
  }
}

void ChannelRun::count_works(Span &span) {
  // Every release's kernels count the untimed works too, though from 2.31 its host code does not.
  for (const char *work : span.batch->works) {
    bool profiled = is_profiled(span.batch->type, work);
    uint64_t counter = has_rings() ? ++work_counter(device_comm_, span.channel) : 0;
    span.counters.push_back(profiled ? counter : 0);
  }
  if (std::ranges::max(span.counters) == 0)
    span.started = span.stopped = true;
}

void ChannelRun::start(const Wait &wait) {
  mark_while(wait, [](const Span &span, bool stops) { return span.is_first && !stops; });
}

void ChannelRun::peers_arrived() {
  int64_t waited = unix_ns() - began_;
  for (Span &span : spans_) {
    span.start += span.is_first ? 0 : waited;
    span.stop += waited;
  }
}

void ChannelRun::run_all_but_last_stops(const Wait &wait) {
  mark_while(wait, [](const Span &span, bool stops) { return !(span.is_last && stops); });
}

void ChannelRun::delay_last_stops(int64_t nanoseconds) {
  for (Span &span : spans_)
    span.stop += span.is_last ? nanoseconds : 0;
}

void ChannelRun::finish(const Wait &wait) {
  mark_while(wait, [](const Span &, bool) { return true; });
  for (const Span &span : spans_)
    wait(span.stop);
}

// No mark appears before the time that it holds.
void ChannelRun::mark_while(const Wait &wait,
                            const std::function<bool(const Span &, bool stops)> &is_due) {
  auto time_of = [](const Span &span) { return span.started ? span.stop : span.start; };
  for (;;) {
    Span *next = nullptr;
    for (Span &span : spans_)
      if (!span.stopped && is_due(span, span.started) && (!next || time_of(span) < time_of(*next)))
        next = &span;
    if (!next)
      return;
    wait(time_of(*next));
    mark(*next, next->started);
  }
}

void ChannelRun::mark(Span &span, bool stops) {
  for (uint64_t counter : span.counters) {
    if (counter == 0)
      continue;
    RingSlot &slot = ring_slot(device_comm_, stops, span.channel, counter);
    std::atomic_ref(slot.timestamp) = gpu_timer(device_, stops ? span.stop : span.start);
    std::atomic_ref(slot.counter) = counter;
  }
  (stops ? span.stopped : span.started) = true;
}

void ChannelRun::log_tasks(Fields &log) const {
  std::map<std::pair<const char *, Describe>, std::vector<Fields>> channels_of_task;
  for (const Span &span : spans_)
    for (size_t i = 0; i < span.counters.size(); i++)
      for (Describe task : tasks_on(span.channel, span.batch->type, span.batch->works[i]))
        channels_of_task[{span.batch->works[i], task}].push_back(
            Fields()
                .add("id", span.channel)
                .add("counter", span.counters[i])
                .add("start_ns", span.start)
                .add("end_ns", span.stop)
                .add("timer_start", gpu_timer(device_, span.start))
                .add("timer_stop", gpu_timer(device_, span.stop)));
  std::vector<Fields> tasks;
  for (const auto &[task, channels] : channels_of_task)
    tasks.push_back(task.second(task.first).add("channels", channels));
  log.add("tasks", tasks);
}
