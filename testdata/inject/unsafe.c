// Threads that stay, until they are released, where no call may be made for them.
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

#include "job.h"

enum { STACK_SIZE = 1 << 20 };

// Another library may export it; see allocator.c.
void inside_allocator(void (*function)(void)) __attribute__((weak));

static void stay(void) {
  if (!releases)
    dprintf(1, "staying\n");
  do
    usleep(20000);
  while (!releases);
}

static void stay_in_handler(int signal) {
  (void)signal;
  stay();
}

static void in_handler_with(int flags) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_in_handler, .sa_flags = flags}, NULL);
  raise(SIGUSR1);
}

static void in_handler(void) { in_handler_with(0); }

static void on_alternate_stack(void) { in_handler_with(SA_ONSTACK); }

static void in_coroutine(void) {
  static char stack[STACK_SIZE];
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  there.uc_link = &here;
  makecontext(&there, stay, 0);
  swapcontext(&here, &there);
}

static void *stay_in_thread(void *unused) {
  stay();
  return unused;
}

// The stack is a small part of a large mapping.
static void on_small_stack(void) {
  enum { SMALL = 64 << 10 };

  static _Alignas(4096) char stacks[STACK_SIZE];
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stacks + sizeof stacks - SMALL, SMALL);
  CHECK(pthread_create(&thread, &attributes, stay_in_thread, NULL) == 0);
  pthread_join(thread, NULL);
}

static int stay_in_list(struct dl_phdr_info *info, size_t size, void *data) {
  (void)info, (void)size, (void)data;
  stay();
  return 1;
}

static void with_loader_lock(void) { dl_iterate_phdr(stay_in_list, NULL); }

// Once released, it must not take the lock again and again: that would starve any other thread.
static void in_allocator(void) {
  if (releases)
    stay();
  else
    inside_allocator(stay);
}

const struct kind unsafe_kinds[] = {
    {"handler", in_handler, 1},
    {"alternate-stack", on_alternate_stack, 1},
    {"coroutine", in_coroutine, 0},
    {"small-stack", on_small_stack, 0},
    {"loader-lock", with_loader_lock, 0},
    {"allocator", in_allocator, 0},
    {0},
};
