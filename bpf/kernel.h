// The few kernel definitions that the programs need, so that no kernel headers are.
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>

enum {
  BPF_MAP_TYPE_HASH = 1,
  BPF_MAP_TYPE_ARRAY = 2,
  BPF_MAP_TYPE_LRU_HASH = 9,
  BPF_MAP_TYPE_RINGBUF = 27,
};

enum { BPF_ANY = 0, BPF_NOEXIST = 1, BPF_RB_NO_WAKEUP = 1 };

enum { TASK_COMM_LEN = 16 };

// The loader finds these fields in the running kernel's BTF.
#define RELOCATED __attribute__((preserve_access_index))

struct upid {
  int nr;
  void *ns;
} RELOCATED;

struct pid {
  unsigned int level;
  struct upid numbers[];
} RELOCATED;

struct thread_struct {
  unsigned long fsbase; // on amd64
} RELOCATED;

struct task_struct {
  struct task_struct *group_leader;
  struct pid *thread_pid;
  struct thread_struct thread;
} RELOCATED;
