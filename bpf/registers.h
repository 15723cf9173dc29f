// The processor's calling convention. Package probes/internal/probe knows the same slots.
#pragma once

#include "kernel.h"

enum {
  REGISTER_ARGS = 0, // eight slots, of which amd64 fills six
  REGISTER_STACK = 8,
  REGISTER_LINK = 9, // the return address, where a register holds it
  REGISTER_RESULT = 10,
  REGISTER_ENTERED = 11, // no register: the time of the call
  REGISTER_COUNT = 12,
};

struct registers {
  __u64 slot[REGISTER_COUNT];
};

#if defined(__TARGET_ARCH_x86)

struct pt_regs {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
  __u64 orig_ax, ip, cs, flags, sp, ss;
};

static __always_inline void save_registers(struct registers *to, const struct pt_regs *from) {
  to->slot[REGISTER_ARGS + 0] = from->di;
  to->slot[REGISTER_ARGS + 1] = from->si;
  to->slot[REGISTER_ARGS + 2] = from->dx;
  to->slot[REGISTER_ARGS + 3] = from->cx;
  to->slot[REGISTER_ARGS + 4] = from->r8;
  to->slot[REGISTER_ARGS + 5] = from->r9;
  to->slot[REGISTER_STACK] = from->sp;
}

static __always_inline __u64 result_register(const struct pt_regs *from) { return from->ax; }

// Returns the thread's pthread_t.
static __always_inline __u64 thread_pointer(const struct task_struct *task) {
  return task->thread.fsbase;
}

#elif defined(__TARGET_ARCH_arm64)

struct pt_regs {
  __u64 x[31], sp, pc, pstate;
};

static __always_inline void save_registers(struct registers *to, const struct pt_regs *from) {
#pragma unroll
  for (int i = 0; i < 8; i++)
    to->slot[REGISTER_ARGS + i] = from->x[i];
  to->slot[REGISTER_STACK] = from->sp;
  to->slot[REGISTER_LINK] = from->x[30];
}

static __always_inline __u64 result_register(const struct pt_regs *from) { return from->x[0]; }

// A pthread_t is at a distance from the thread's register that only its libc knows.
static __always_inline __u64 thread_pointer(const struct task_struct *task) { return 0; }

#else
#error "unsupported processor"
#endif
