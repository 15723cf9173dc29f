// Fires the tracepoints in the tasks and the order that AMD's driver does, for a process that
// writes an order to /proc/test_driver. The kernel's log gets a line of JSON for each thing done.
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#include <linux/workqueue.h>

#define CREATE_TRACE_POINTS
#include "gpu_events.h"
#include "kfd_events.h"

enum placement { NOWHERE = -1, SYSTEM, GTT, VRAM };

struct client {
  // owner is for the tracepoints, and pid, in the client's own namespace, for the log.
  u32 owner, pid;
};

// A tracepoint fired between these two Unix times.
struct moment {
  u64 before, after;
};

#define TIMED(call)                                                                                \
  ({                                                                                               \
    u64 before = ktime_get_real_ns();                                                              \
    call;                                                                                          \
    (struct moment){before, ktime_get_real_ns()};                                                  \
  })

static const struct moment never;

#define LOG(pid, name, start, end, details, ...)                                                   \
  pr_info("{\"pid\":%u,\"tid\":%u,\"name\":\"" name                                                \
          "\",\"began\":[%llu,%llu],\"ended\":[%llu,%llu]," details "}\n",                         \
          pid, current->mm ? task_pid_vnr(current) : 0, start.before, start.after, end.before,     \
          end.after, __VA_ARGS__)

static void map(struct client client, long first, long pages, const char *status) {
  const u32 ids_size = 2 * sizeof(u32);
  struct moment start = TIMED(trace_kfd_map_memory_to_gpu_start(client.owner));
  struct moment mapped = TIMED(trace_amdgpu_vm_bo_map(first, pages)), end;

  msleep(10);
  end = TIMED(trace_kfd_map_memory_to_gpu_end(client.owner, ids_size, status));
  LOG(client.pid, "map_memory", start, end, "\"outcome\":\"%s\",\"message\":\"array_size=%u\"",
      status, ids_size);
  LOG(client.pid, "vm_map", mapped, never,
      "\"address\":\"%#lx\",\"bytes\":%ld,\"message\":\"offset=0 flags=112\"", first * 4096,
      pages * 4096);
}

// The real ioctl returns with no end if its arguments are bad. The thread then tries again.
static void map_badly(struct client client) {
  struct moment start = TIMED(trace_kfd_map_memory_to_gpu_start(client.owner));

  LOG(client.pid, "map_memory", start, never, "\"unfinished\":%s", "true");
  map(client, 1, 1, "Success");
}

static void unmap(struct client client, long first, long pages) {
  struct moment at = TIMED(trace_amdgpu_vm_bo_unmap(first, pages));

  LOG(client.pid, "vm_unmap", at, never,
      "\"address\":\"%#lx\",\"bytes\":%ld,\"message\":\"offset=0 flags=112\"", first * 4096,
      pages * 4096);
}

static void move(struct client client, u64 bytes, enum placement from, enum placement to) {
  struct moment at = TIMED(trace_amdgpu_bo_move(bytes, from, to));

  LOG(client.pid, "buffer_move", at, never, "\"bytes\":%llu,\"%s\":\"host\"", bytes,
      to == VRAM ? "from" : "to");
}

static void allocate(struct client client, u64 bytes) {
  move(client, bytes, VRAM, GTT);
  // These move nothing to or from a GPU.
  trace_amdgpu_bo_move(bytes, NOWHERE, VRAM);
  trace_amdgpu_bo_move(bytes, SYSTEM, GTT);
  trace_amdgpu_bo_move(bytes, VRAM, NOWHERE);
}

static long evict_worker(void *argument) {
  struct client client = *(struct client *)argument;
  const u32 delay = 25;
  struct moment start, end;

  start = TIMED(trace_kfd_kgd2kfd_schedule_evict_and_restore_process(client.owner, delay));
  LOG(client.pid, "evict_scheduled", start, never, "\"message\":\"delay_jiffies=%u\"", delay);
  start = TIMED(trace_kfd_evict_process_worker_start(client.owner));
  msleep(20);
  end = TIMED(trace_kfd_evict_process_worker_end(client.owner, "Success"));
  LOG(client.pid, "evict_worker", start, end, "\"outcome\":\"%s\"", "Success");
  return 0;
}

static long restore_worker(void *argument) {
  struct client client = *(struct client *)argument;
  struct moment start = TIMED(trace_kfd_restore_process_worker_start(client.owner)), end;

  move(client, 5ULL << 30, GTT, VRAM);
  msleep(30);
  end = TIMED(trace_kfd_restore_process_worker_end(client.owner, "Rescheduled restore"));
  LOG(client.pid, "restore_worker", start, end, "\"outcome\":\"%s\"", "Rescheduled restore");
  // The worker goes on to something that is nobody's.
  move((struct client){}, 4096, SYSTEM, VRAM);
  return 0;
}

static void novelty(struct client client) {
  const u32 pair[] = {7, U32_MAX};
  const u64 list[] = {1, 1ULL << 40, U64_MAX};
  const s16 level = -3;
  struct moment at = TIMED(trace_kfd_novelty(client.owner, level, pair, list, 3, "word"));

  LOG(client.pid, "kfd_novelty", at, never,
      "\"message\":\"level=%d pair=[%u,%u] list=[%llu,%llu,%llu] label=word relative=word\"", level,
      pair[0], pair[1], list[0], list[1], list[2]);
}

// It is one line in the log.
static void flood(struct client client, long count) {
  struct moment start = TIMED();

  for (long page = 0; page < count; page++)
    trace_amdgpu_vm_bo_unmap(page, 1);
  LOG(client.pid, "flood", start, never, "\"count\":%ld", count);
}

static ssize_t obey(struct file *file, const char __user *text, size_t size, loff_t *offset) {
  struct client client = {OWNER_OF(task_tgid_nr(current)), task_tgid_vnr(current)};
  char order[128] = {}, status[16];
  long a, b;

  if (size >= sizeof(order) || copy_from_user(order, text, size))
    return -EINVAL;
  if (sscanf(order, "map %li %li %15s", &a, &b, status) == 3) {
    map(client, a, b, status);
  } else if (sscanf(order, "unmap %li %li", &a, &b) == 2) {
    unmap(client, a, b);
  } else if (sscanf(order, "allocate %li", &a) == 1) {
    allocate(client, a);
  } else if (sscanf(order, "flood %li", &a) == 1) {
    flood(client, a);
  } else if (sysfs_streq(order, "map-badly")) {
    map_badly(client);
  } else if (sysfs_streq(order, "novelty")) {
    novelty(client);
  } else if (sysfs_streq(order, "evict")) {
    work_on_cpu(0, evict_worker, &client);
    work_on_cpu(1, restore_worker, &client);
  } else {
    return -EINVAL;
  }
  return size;
}

static const struct proc_ops operations = {.proc_write = obey};

static int __init start(void) {
  return proc_create("test_driver", 0200, NULL, &operations) ? 0 : -ENOMEM;
}

static void __exit stop(void) { remove_proc_entry("test_driver", NULL); }

module_init(start);
module_exit(stop);
// The kernel offers its tracing functions to no other module.
MODULE_LICENSE("GPL");
