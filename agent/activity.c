// The buffers that CUPTI fills, and the reading of its records. Any thread may run this.
#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

#include "agent.h"

#include "cuda_libraries.h"

// Each release has appended to these records. CUDA 12.0 writes the ones named here.
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_copy_record;
typedef CUpti_ActivityMemset4 memset_record;

#define SAME(a, b, member)                                                                         \
  (offsetof(a, member) == offsetof(b, member) && sizeof((a *)0)->member == sizeof((b *)0)->member)
#define SAME_WORK(a, b)                                                                            \
  (SAME(a, b, start) && SAME(a, b, end) && SAME(a, b, deviceId) && SAME(a, b, streamId) &&         \
   SAME(a, b, correlationId) && SAME(a, b, graphNodeId))
#define SAME_KERNEL(a, b)                                                                          \
  (SAME_WORK(a, b) && SAME(a, b, name) && SAME(a, b, gridX) && SAME(a, b, gridY) &&                \
   SAME(a, b, gridZ) && SAME(a, b, blockX) && SAME(a, b, blockY) && SAME(a, b, blockZ))
#define SAME_COPY(a, b) (SAME_WORK(a, b) && SAME(a, b, bytes) && SAME(a, b, copyKind))

_Static_assert(SAME_KERNEL(kernel_record, CUpti_ActivityKernel8), "CUDA 11.8 has 12.0's version");
_Static_assert(SAME_KERNEL(kernel_record, CUpti_ActivityKernel10), "a later kernel record differs");
_Static_assert(SAME_KERNEL(kernel_record, CUpti_ActivityKernel11), "a later kernel record differs");
_Static_assert(SAME_COPY(copy_record, CUpti_ActivityMemcpy6), "a later copy record differs");
_Static_assert(CUPTI_API_VERSION == 130200, "compare this release's records, and admit it below");

// 18 to 28 are CUDA 12's. From 13 on, the last two digits count updates.
bool activity_knows_version(uint32_t version) {
  return (version >= 18 && version <= 28) || (version >= 130000 && version < 130300);
}

// CUPTI holds about one buffer for each thread that launches. The limit is far above that, since
// refusing a buffer can crash CUPTI before 12.9.
enum { BUFFER_SIZE = 256 << 10, MAX_BUFFERS = 4096, NAME_SLOTS = 2048 };

_Static_assert(BUFFER_SIZE / sizeof(CUpti_ActivityKernel8) < NAME_SLOTS, "a slot must stay free");

// A buffer brings the room that reading it takes, so that needs no lock and little stack.
struct buffer {
  uint8_t records[BUFFER_SIZE];
  struct gtrace_work works[GTRACE_MAX_LIST];
  size_t work_count;

  struct name {
    const char *text;
    uint64_t handle;
  } names[NAME_SLOTS];
};

// CUPTI may also hand back a buffer of an earlier client, which is not the agent's to free.
static _Atomic(struct buffer *) lent[MAX_BUFFERS];

static bool replace_lent(struct buffer *old, struct buffer *new) {
  for (size_t i = 0; i < MAX_BUFFERS; i++) {
    struct buffer *expected = old;
    if (lent[i] == old && atomic_compare_exchange_strong(&lent[i], &expected, new))
      return true;
  }
  return false;
}

bool activity_outstanding(void) {
  for (size_t i = 0; i < MAX_BUFFERS; i++)
    if (lent[i])
      return true;
  return false;
}

// Without a buffer CUPTI drops records, and counts them.
void activity_lend_buffer(uint8_t **records, size_t *size, size_t *max_records) {
  int saved = errno;
  *records = NULL;
  *size = *max_records = 0;
  struct buffer *buffer =
      mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (buffer != MAP_FAILED && replace_lent(NULL, buffer)) {
    *records = buffer->records;
    *size = sizeof buffer->records;
  } else if (buffer != MAP_FAILED) {
    munmap(buffer, sizeof *buffer);
  }
  errno = saved;
}

// A handle is the name's FNV-1a hash, since an address may later hold another name.
static uint64_t handle_of(const char *text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (; *text; text++)
    hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
  return hash | (uint64_t)1 << 63;
}

// The records of one kernel share one copy of its name.
static uint64_t send_name_once(struct buffer *buffer, const char *text) {
  if (!text)
    return 0;
  size_t slot = (uintptr_t)text / 16 % NAME_SLOTS;
  while (buffer->names[slot].text && buffer->names[slot].text != text)
    slot = (slot + 1) % NAME_SLOTS;
  struct name *name = &buffer->names[slot];
  if (!name->text) {
    *name = (struct name){text, handle_of(text)};
    gtrace_name(name->handle, text);
  }
  return name->handle;
}

#define WORK(record, ...)                                                                          \
  (struct gtrace_work) {                                                                           \
    .start = record->start, .end = record->end, .graph_node = record->graphNodeId,                 \
    .bus = driver_bus(record->deviceId), .correlation = record->correlationId,                     \
    .stream = record->streamId, __VA_ARGS__                                                        \
  }

// The type is 0 for a record of any other kind.
static struct gtrace_work read_record(struct buffer *buffer, const CUpti_Activity *record) {
  const kernel_record *kernel = (const void *)record;
  const copy_record *copy = (const void *)record;
  const peer_copy_record *peer = (const void *)record;
  const memset_record *set = (const void *)record;
  switch (record->kind) {
  case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
    return WORK(kernel, .type = GTRACE_KERNEL, .name = send_name_once(buffer, kernel->name),
                .grid = {kernel->gridX, kernel->gridY, kernel->gridZ},
                .block = {kernel->blockX, kernel->blockY, kernel->blockZ});
  case CUPTI_ACTIVITY_KIND_MEMCPY:
    return WORK(copy, .type = GTRACE_COPY, .bytes = copy->bytes, .copy_kind = copy->copyKind);
  case CUPTI_ACTIVITY_KIND_MEMCPY2:
    return WORK(peer, .type = GTRACE_COPY, .bytes = peer->bytes, .copy_kind = peer->copyKind);
  case CUPTI_ACTIVITY_KIND_MEMSET:
    return WORK(set, .type = GTRACE_MEMSET, .bytes = set->bytes);
  default:
    return (struct gtrace_work){0};
  }
}

static void send_works(struct buffer *buffer) {
  for (size_t i = 1; i < buffer->work_count; i++)
    buffer->works[i - 1].next = &buffer->works[i];
  if (buffer->work_count > 0)
    gtrace_works(buffer->works);
  buffer->work_count = 0;
}

void activity_count_dropped(CUcontext context, uint32_t stream) {
  size_t dropped = 0;
  if (cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
    ADD_STATE(dropped, dropped);
}

void activity_take_buffer(CUcontext context, uint32_t stream, uint8_t *records, size_t size,
                          size_t used) {
  struct buffer *buffer = (struct buffer *)records;
  if (!buffer || !replace_lent(buffer, NULL))
    return;
  int saved = errno;
  CUpti_Activity *record = NULL;
  CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (used > 0 &&
         (result = cupti.ActivityGetNextRecord(records, used, &record)) == CUPTI_SUCCESS) {
    struct gtrace_work work = read_record(buffer, record);
    if (work.type)
      buffer->works[buffer->work_count++] = work;
    if (buffer->work_count == GTRACE_MAX_LIST)
      send_works(buffer);
  }
  send_works(buffer);
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) // an incomplete record hides those behind it too
    ADD_STATE(dropped, 1);
  activity_count_dropped(context, stream);
  munmap(buffer, sizeof *buffer);
  errno = saved;
}
