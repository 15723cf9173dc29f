// A job whose threads check that nothing has disturbed them.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

// A kind of thread. Its step is called over and over, and ends the job if anything is amiss.
struct kind {
  const char *name;
  void (*step)(void);
  int takes_signals;
};

// Each list ends with a kind that has no name.
extern const struct kind working_kinds[], waiting_kinds[], unsafe_kinds[];

// How many commands "release" the job has had.
extern atomic_int releases;

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))
_Noreturn void fail(const char *condition, const char *file, int line);

int64_t now_ns(void);
// The thread that nap puts to sleep is in a call that gtrace does not interrupt.
void nap(long microseconds);

void set_up_waits(void);
void set_up_signals(void);
void send_signals(void);
void check_signal_counts(void);
// How many signals this thread has handled.
extern _Thread_local volatile long signals_taken;

void install_filter(const char *name);
