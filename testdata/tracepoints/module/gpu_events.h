// Tracepoints with the names and fields of those in mainline's amdgpu.
#undef TRACE_SYSTEM
#define TRACE_SYSTEM amdgpu

#if !defined(GPU_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define GPU_EVENTS_H

#include <linux/tracepoint.h>

struct amdgpu_bo;

// clang-format off
DECLARE_EVENT_CLASS(pages, TP_PROTO(long first, long count), TP_ARGS(first, count),
  TP_STRUCT__entry(__field(struct amdgpu_bo *, bo) __field(long, start) __field(long, last)
                   __field(u64, offset) __field(u64, flags)),
  TP_fast_assign(__entry->bo = (void *)current; __entry->start = first;
                 __entry->last = first + count - 1; __entry->offset = 0; __entry->flags = 112;),
  TP_printk("%ld", __entry->start));

DEFINE_EVENT(pages, amdgpu_vm_bo_map, TP_PROTO(long first, long count), TP_ARGS(first, count));
DEFINE_EVENT(pages, amdgpu_vm_bo_unmap, TP_PROTO(long first, long count), TP_ARGS(first, count));

TRACE_EVENT(amdgpu_bo_move, TP_PROTO(u64 bytes, u32 from, u32 to), TP_ARGS(bytes, from, to),
  TP_STRUCT__entry(__field(struct amdgpu_bo *, bo) __field(u64, bo_size)
                   __field(u32, new_placement) __field(u32, old_placement)),
  TP_fast_assign(__entry->bo = (void *)current; __entry->bo_size = bytes;
                 __entry->old_placement = from; __entry->new_placement = to;),
  TP_printk("%llu", __entry->bo_size));
// clang-format on

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE gpu_events
#include <trace/define_trace.h>
