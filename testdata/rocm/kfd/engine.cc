#include "engine.h"

#include "device_files.h"
#include "queue.h"
#include "stalls.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <sys/prctl.h>
#include <thread>

namespace {

constexpr uint64_t not_rung = UINT64_MAX;
constexpr uint32_t doorbells_per_gpu = 1024;

struct Engine {
  std::mutex mutex;
  std::map<uint32_t, std::unique_ptr<Queue>> queues; // by id, which is also the doorbell's index
  std::map<uint32_t, uint64_t *> doorbells;          // by GPU id

  Engine() { std::thread(&Engine::run, this).detach(); }

  // A store to memory wakes nobody, so doorbells are polled: more slowly the longer all is quiet.
  [[noreturn]] void run() {
    constexpr int64_t shortest_poll = 50'000, longest_poll = 2'000'000;
    prctl(PR_SET_NAME, "emulated-gpus");
    prctl(PR_SET_TIMERSLACK, 1);
    for (int64_t last_work = boot_ns();;) {
      int64_t due = never;
      bool worked = serve_queues(due);
      int64_t now = boot_ns();
      if (worked)
        last_work = now;
      due = std::min(due, now + std::clamp((now - last_work) / 8, shortest_poll, longest_poll));
      timespec until{due / 1'000'000'000, due % 1'000'000'000};
      if (due > now)
        clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, nullptr);
    }
  }

  bool serve_queues(int64_t &due) {
    constexpr int steps_per_turn = 64;
    std::lock_guard lock(mutex);
    bool worked = false;
    for (auto &[id, queue] : queues) {
      if (queues_evicted_until())
        break;
      if (uint64_t *page = doorbells[queue->gpu.id]; page && load_acquire(&page[id]) != not_rung)
        queue->ring(__atomic_exchange_n(&page[id], not_rung, __ATOMIC_ACQUIRE));
      int steps = 0;
      while (steps < steps_per_turn && queue->advance())
        steps++;
      worked |= steps > 0;
      due = std::min(due, steps == steps_per_turn ? 0 : queue->due());
    }
    if (int64_t restore = queues_evicted_until())
      due = restore;
    return worked;
  }
};

} // namespace

int create_queue(kfd_ioctl_create_queue_args &request) {
  auto &engine = immortal<Engine>();
  std::lock_guard lock(engine.mutex);
  const Gpu *gpu = find_gpu(request.gpu_id);
  uint32_t id = 0;
  while (engine.queues.contains(id))
    id++;
  if (!gpu || id >= doorbells_per_gpu || request.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE)
    return EINVAL;
  bool is_aql = request.queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
  engine.queues[id].reset(is_aql ? new_aql_queue(*gpu, request) : new_sdma_queue(*gpu, request));
  request.queue_id = id;
  request.doorbell_offset = kfd_offset(Mapping::doorbells, gpu->id) + id * sizeof(uint64_t);
  return 0;
}

int destroy_queue(kfd_ioctl_destroy_queue_args &request) {
  auto &engine = immortal<Engine>();
  std::lock_guard lock(engine.mutex);
  auto destroyed = engine.queues.extract(request.queue_id);
  if (!destroyed)
    return EINVAL;
  if (uint64_t *page = engine.doorbells[destroyed.mapped()->gpu.id])
    page[request.queue_id] = not_rung;
  return 0;
}

void watch_doorbells(uint32_t gpu_id, void *doorbells, size_t bytes) {
  auto &engine = immortal<Engine>();
  std::lock_guard lock(engine.mutex);
  auto *page = engine.doorbells[gpu_id] = static_cast<uint64_t *>(doorbells);
  std::fill_n(page, bytes / sizeof *page, not_rung);
}

void forget_doorbells(uint64_t address) {
  auto &engine = immortal<Engine>();
  std::lock_guard lock(engine.mutex);
  std::erase_if(engine.doorbells, [&](auto &page) { return uint64_t(page.second) == address; });
}
