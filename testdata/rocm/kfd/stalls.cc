#include "stalls.h"

#include "smi.h"

namespace {

constexpr uint64_t page_bytes = 4096;

struct {
  int64_t start, until, total;
} eviction;

Record stall(const char *name, const Gpu &gpu, int64_t start, int64_t end) {
  return Record("stall")
      .add("name", name)
      .add("gpu", gpu.index)
      .add("start_ns", start)
      .add("end_ns", end);
}

} // namespace

PageFault::PageFault(const Gpu &gpu, uint64_t address)
    : gpu_(gpu), address_(address), start_(boot_ns()), due_(start_ + 30'000) {
  report_smi(gpu, KFD_SMI_EVENT_PAGE_FAULT_START, start_, "@%lx(%x) W", address / page_bytes,
             gpu.id);
}

bool PageFault::advance() {
  int64_t now = boot_ns();
  uint64_t page = address_ / page_bytes, pages = block_bytes / page_bytes;
  switch (stage_) {
  case Stage::reported:
    report_smi(gpu_, KFD_SMI_EVENT_MIGRATE_START, now, "@%lx(%lx) 0->%x 0:%x %d", page, pages,
               gpu_.id, gpu_.id, KFD_MIGRATE_TRIGGER_PAGEFAULT_GPU);
    stage_ = Stage::migrating;
    migration_start_ = now;
    due_ = now + 400'000;
    return false;
  case Stage::migrating:
    report_smi(gpu_, KFD_SMI_EVENT_MIGRATE_END, now, "@%lx(%lx) 0->%x %d 0", page, pages, gpu_.id,
               KFD_MIGRATE_TRIGGER_PAGEFAULT_GPU);
    stall("migrate", gpu_, migration_start_, now)
        .add("address", address_)
        .add("bytes", block_bytes)
        .log();
    stage_ = Stage::migrated;
    due_ = now + 30'000;
    return false;
  default:
    report_smi(gpu_, KFD_SMI_EVENT_PAGE_FAULT_END, now, "@%lx(%x) M", page, gpu_.id);
    stall("page_fault", gpu_, start_, now).add("address", address_).log();
    return true;
  }
}

void evict_queues(int64_t duration) {
  if (eviction.until == 0) {
    eviction.start = boot_ns();
    for (const Gpu &gpu : gpus())
      report_smi(gpu, KFD_SMI_EVENT_QUEUE_EVICTION, eviction.start, "%x %d", gpu.id,
                 KFD_QUEUE_EVICTION_TRIGGER_USERPTR);
  }
  eviction.until = std::max(eviction.until, boot_ns() + duration);
}

int64_t queues_evicted_until() {
  if (eviction.until == 0 || boot_ns() < eviction.until)
    return eviction.until;
  int64_t now = boot_ns();
  for (const Gpu &gpu : gpus()) {
    report_smi(gpu, KFD_SMI_EVENT_QUEUE_RESTORE, now, "%x 0", gpu.id);
    stall("queue_eviction", gpu, eviction.start, now).log();
  }
  eviction.total += now - eviction.start;
  return eviction.until = 0;
}

int64_t total_eviction_time() { return eviction.total; }
