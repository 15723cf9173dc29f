// Activity records of kernels, copies and memsets.
#include "buffers.h"

#include <atomic>

namespace {

std::atomic<bool> enabled_kinds[CUPTI_ACTIVITY_KIND_COUNT];

// 0 for a kind that is not simulated.
size_t record_size(CUpti_ActivityKind kind) {
  switch (kind) {
  case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    return sizeof(CUpti_ActivityKernel9);
  case CUPTI_ACTIVITY_KIND_MEMCPY:
    return sizeof(CUpti_ActivityMemcpy6);
  case CUPTI_ACTIVITY_KIND_MEMCPY2:
    return sizeof(CUpti_ActivityMemcpyPtoP4);
  case CUPTI_ACTIVITY_KIND_MEMSET:
    return sizeof(CUpti_ActivityMemset4);
  default:
    return 0;
  }
}

template <class Layout>
void *add_record(CUpti_ActivityKind kind, Layout &record, const Placement &place) {
  static_assert(offsetof(Layout, end) == offsetof(Layout, start) + sizeof record.start);
  if (!enabled_kinds[kind])
    return nullptr;
  record.kind = kind;
  record.deviceId = place.device;
  record.contextId = context_id(place.device);
  record.streamId = place.stream;
  record.correlationId = place.correlation;
  record.graphNodeId = place.graph_node;
  record.graphId = place.graph_node >> 32;
  return reserve({&record, sizeof record, offsetof(Layout, start)});
}

void *add_kernel(const Activity &kernel, const Placement &place) {
  static std::atomic<int64_t> last_grid;
  CUpti_ActivityKernel9 record{};
  record.name = kernel.name;
  record.gridId = ++last_grid;
  record.gridX = kernel.grid.x;
  record.gridY = kernel.grid.y;
  record.gridZ = kernel.grid.z;
  record.blockX = kernel.block.x;
  record.blockY = kernel.block.y;
  record.blockZ = kernel.block.z;
  return add_record(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, record, place);
}

void *add_peer_copy(const Activity &copy, const Placement &place) {
  CUpti_ActivityMemcpyPtoP4 record{};
  record.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
  record.srcKind = record.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  record.bytes = copy.bytes;
  record.srcDeviceId = copy.from;
  record.srcContextId = context_id(copy.from);
  record.dstDeviceId = copy.to;
  record.dstContextId = context_id(copy.to);
  return add_record(CUPTI_ACTIVITY_KIND_MEMCPY2, record, place);
}

CUpti_ActivityMemoryKind memory_kind(int device) {
  return device == Activity::host ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                                  : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
}

void *add_copy(const Activity &copy, const Placement &place) {
  constexpr CUpti_ActivityMemcpyKind kinds[2][2] = {
      {CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
      {CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD}};
  bool from_device = copy.from != Activity::host, to_device = copy.to != Activity::host;
  if (from_device && to_device && copy.from != copy.to)
    return add_peer_copy(copy, place);
  CUpti_ActivityMemcpy6 record{};
  record.copyKind = kinds[from_device][to_device];
  record.srcKind = memory_kind(copy.from);
  record.dstKind = memory_kind(copy.to);
  record.bytes = copy.bytes;
  record.copyCount = 1;
  return add_record(CUPTI_ACTIVITY_KIND_MEMCPY, record, place);
}

void *add_memset(const Activity &fill, const Placement &place) {
  CUpti_ActivityMemset4 record{};
  record.value = fill.value;
  record.bytes = fill.bytes;
  record.memoryKind = memory_kind(fill.to);
  return add_record(CUPTI_ACTIVITY_KIND_MEMSET, record, place);
}

CUptiResult set_enabled(CUpti_ActivityKind kind, bool enabled) {
  if (record_size(kind) == 0)
    return CUPTI_ERROR_NOT_COMPATIBLE;
  if (!attach_to_driver())
    return CUPTI_ERROR_NOT_INITIALIZED;
  enabled_kinds[kind] = enabled;
  return CUPTI_SUCCESS;
}

} // namespace

void *work_submitted(const Activity &activity, const Placement &place) {
  switch (activity.kind) {
  case Activity::Kind::kernel:
    return add_kernel(activity, place);
  case Activity::Kind::copy:
    return add_copy(activity, place);
  default:
    return add_memset(activity, place);
  }
}

CUPTI_ENTRY cuptiActivityEnable(CUpti_ActivityKind kind) {
  return logged(__func__, set_enabled(kind, true), kind);
}

CUPTI_ENTRY cuptiActivityDisable(CUpti_ActivityKind kind) {
  return logged(__func__, set_enabled(kind, false), kind);
}

CUPTI_ENTRY cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_bytes,
                                       CUpti_Activity **record) {
  if (!buffer || !record)
    return CUPTI_ERROR_INVALID_PARAMETER;
  uint8_t *next = buffer;
  if (*record)
    next = reinterpret_cast<uint8_t *>(*record) + record_size((*record)->kind);
  if (next >= buffer + valid_bytes)
    return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity *>(next);
  return record_size((*record)->kind) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_KIND;
}
