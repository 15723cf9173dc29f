// Tracepoints with the names and fields of those in AMD's driver package, and one that it lacks.
#undef TRACE_SYSTEM
#define TRACE_SYSTEM amdkfd

#if !defined(KFD_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define KFD_EVENTS_H

#include <linux/tracepoint.h>

// clang-format off
DECLARE_EVENT_CLASS(began, TP_PROTO(u32 owner), TP_ARGS(owner),
  TP_STRUCT__entry(__field(unsigned int, OWNER)),
  TP_fast_assign(__entry->OWNER = owner;),
  TP_printk("%u", __entry->OWNER));

DEFINE_EVENT(began, kfd_map_memory_to_gpu_start, TP_PROTO(u32 owner), TP_ARGS(owner));
DEFINE_EVENT(began, kfd_evict_process_worker_start, TP_PROTO(u32 owner), TP_ARGS(owner));
DEFINE_EVENT(began, kfd_restore_process_worker_start, TP_PROTO(u32 owner), TP_ARGS(owner));

DECLARE_EVENT_CLASS(ended, TP_PROTO(u32 owner, const char *status), TP_ARGS(owner, status),
  TP_STRUCT__entry(__field(unsigned int, OWNER) __string(pStatusMsg, status)),
  TP_fast_assign(__entry->OWNER = owner; __assign_str(pStatusMsg, status);),
  TP_printk("%u", __entry->OWNER));

DEFINE_EVENT(ended, kfd_evict_process_worker_end,
  TP_PROTO(u32 owner, const char *status), TP_ARGS(owner, status));
DEFINE_EVENT(ended, kfd_restore_process_worker_end,
  TP_PROTO(u32 owner, const char *status), TP_ARGS(owner, status));

TRACE_EVENT(kfd_map_memory_to_gpu_end,
  TP_PROTO(u32 owner, u32 ids_size, const char *status), TP_ARGS(owner, ids_size, status),
  TP_STRUCT__entry(__field(unsigned int, OWNER) __field(unsigned int, array_size)
                   __string(pStatusMsg, status)),
  TP_fast_assign(__entry->OWNER = owner; __entry->array_size = ids_size;
                 __assign_str(pStatusMsg, status);),
  TP_printk("%u", __entry->OWNER));

TRACE_EVENT(kfd_kgd2kfd_schedule_evict_and_restore_process,
  TP_PROTO(u32 owner, u32 delay), TP_ARGS(owner, delay),
  TP_STRUCT__entry(__field(unsigned int, OWNER) __field(unsigned int, delay_jiffies)),
  TP_fast_assign(__entry->OWNER = owner; __entry->delay_jiffies = delay;),
  TP_printk("%u", __entry->OWNER));

// It has every shape of field, and its owner last.
TRACE_EVENT(kfd_novelty,
  TP_PROTO(u32 owner, s16 level, const u32 *pair, const u64 *list, int length, const char *word),
  TP_ARGS(owner, level, pair, list, length, word),
  TP_STRUCT__entry(__field(s16, level) __field(const void *, secret) __array(u32, pair, 2)
                   __dynamic_array(u64, list, length) __array(char, label, 8)
                   __rel_string(relative, word) __field(unsigned int, OWNER)),
  TP_fast_assign(__entry->level = level; __entry->secret = list; __entry->OWNER = owner;
                 memcpy(__entry->pair, pair, sizeof(__entry->pair));
                 memcpy(__get_dynamic_array(list), list, length * sizeof(*list));
                 strscpy(__entry->label, word, sizeof(__entry->label));
                 __assign_rel_str(relative, word);),
  TP_printk("%u", __entry->OWNER));
// clang-format on

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE kfd_events
#include <trace/define_trace.h>
