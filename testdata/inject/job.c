// Usage: job [seccomp=FILTER] [+]KIND...
//
// Each KIND is a thread. One without a + runs inside a callback from glibc, where it must never be
// borrowed; nor must the main thread, which reads commands through stdio.
#define _GNU_SOURCE
#include "job.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_THREADS = 32, ALTERNATE_STACK_SIZE = 1 << 16 };

struct worker {
  const struct kind *kind;
  int is_offered;
  atomic_long steps;
};

atomic_int releases;
static struct worker workers[MAX_THREADS];
static int worker_count;
static pthread_barrier_t started;
static _Thread_local struct worker *self;

void fail(const char *condition, const char *file, int line) {
  dprintf(1, "failed: %s at %s:%d, errno %d\n", condition, file, line, errno);
  _exit(1);
}

int64_t now_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000LL + t.tv_nsec;
}

void nap(long microseconds) {
  sigset_t none;
  sigemptyset(&none);
  sigtimedwait(&none, NULL, &(struct timespec){0, microseconds * 1000});
}

static void work(void) {
  sigset_t mask = {0}, mask_now = {0};
  sigfillset(&mask);
  if (self->kind->takes_signals) {
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
  }
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  stack_t alternate = {.ss_sp = malloc(ALTERNATE_STACK_SIZE), .ss_size = ALTERNATE_STACK_SIZE},
          alternate_now;
  CHECK(sigaltstack(&alternate, NULL) == 0);
  if (self->is_offered)
    dprintf(1, "offered %ld\n", syscall(SYS_gettid));
  pthread_barrier_wait(&started);
  for (;; self->steps++) {
    self->kind->step();
    pthread_sigmask(SIG_SETMASK, NULL, &mask_now);
    CHECK(memcmp(&mask, &mask_now, sizeof(uint64_t)) == 0);
    CHECK(sigaltstack(NULL, &alternate_now) == 0 && alternate_now.ss_sp == alternate.ss_sp);
  }
}

static void *run(void *worker) {
  self = worker;
  pthread_once_t once = PTHREAD_ONCE_INIT;
  if (self->is_offered)
    work();
  pthread_once(&once, work);
  return NULL;
}

static const struct kind *kind_named(const char *name) {
  const struct kind *lists[] = {working_kinds, waiting_kinds, unsafe_kinds};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    for (const struct kind *k = lists[i]; k->name; k++)
      if (strcmp(k->name, name) == 0)
        return k;
  fail(name, __FILE__, __LINE__);
}

// Every thread must finish the step that it is in, and one more.
static void check_all(void) {
  long before[MAX_THREADS];
  for (int i = 0; i < worker_count; i++)
    before[i] = workers[i].steps;
  for (int i = 0; i < worker_count; i++)
    while (workers[i].steps < before[i] + 2)
      nap(1000);
  check_signal_counts();
}

int main(int argc, char **argv) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  set_up_waits();
  set_up_signals();
  for (int i = 1; i < argc; i++) {
    if (strncmp(argv[i], "seccomp=", 8) == 0) {
      install_filter(argv[i] + 8);
      continue;
    }
    CHECK(worker_count < MAX_THREADS);
    struct worker *w = &workers[worker_count++];
    w->is_offered = argv[i][0] == '+';
    w->kind = kind_named(argv[i] + w->is_offered);
  }
  pthread_barrier_init(&started, NULL, worker_count + 1);
  for (int i = 0; i < worker_count; i++)
    CHECK(pthread_create(&(pthread_t){0}, NULL, run, &workers[i]) == 0);
  pthread_barrier_wait(&started);
  dprintf(1, "ready\n");

  for (char line[32]; fgets(line, sizeof line, stdin);) {
    if (strcmp(line, "release\n") == 0)
      releases++;
    if (strcmp(line, "exec\n") == 0)
      execlp("cat", "cat", NULL);
    if (strcmp(line, "check\n") == 0) {
      check_all();
      dprintf(1, "sound\n");
    }
  }
  _exit(0);
}
