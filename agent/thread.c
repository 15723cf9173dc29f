// The agent's thread, which follows the semaphore, and the ways in which it is started.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"

enum {
  LONGEST_NAP_MS = 100,
  TICK_MS = 20,
  TICKS_PER_ROUND = 5,
  SETTLE_STEP_MS = 10,
  SETTLE_STEPS = 25,
  PATIENCE_S = 2,
};

struct gtrace_state gtrace_agent_state;

// atexit and pthread_atfork want this from the start files, which would also bring a constructor.
void *__dso_handle = &__dso_handle;

// control is held to wake, to tick and to go to sleep. It guards what follows it.
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static unsigned ticks;
static struct gtrace_state reported;

static atomic_bool exiting;

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static bool has_handlers;

static void nap(unsigned milliseconds) {
  nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000L}, NULL);
}

// A thread of the job gives up after a while, since it may hold a lock of the loader or the driver
// for which the agent's thread is waiting.
static bool borrow_control(void) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += PATIENCE_S;
  return pthread_mutex_timedlock(&control, &deadline) == 0;
}

static void report(bool even_if_unchanged) {
  struct gtrace_state now = {
      .running = STATE(running),
      .awake = STATE(awake),
      .rounds = STATE(rounds),
      .communicators = STATE(communicators),
      .cupti = STATE(cupti),
      .cupti_detail = STATE(cupti_detail),
      .dropped = STATE(dropped),
      .drifted = STATE(drifted),
  };
  reported.rounds = now.rounds;
  if (even_if_unchanged || memcmp(&now, &reported, sizeof now) != 0) {
    reported = now;
    gtrace_report(&reported);
  }
}

static void wake(bool inside_cuinit) {
  cupti_start(inside_cuinit); // first, since nothing sends the channels' times while it loads
  channels_accept(true);
  nccl_report_tasks(true);
  SET_STATE(awake, 1);
  report(true);
}

// The semaphore does not show a second tracer coming or going. That one learns the state from the
// report of each round, and before it leaves it waits for the count of rounds to rise.
static void tick(void) {
  bool is_round = ++ticks % TICKS_PER_ROUND == 0;
  cupti_poll();
  if (is_round)
    cupti_flush(false); // a forced one would lose the times of work in flight
  channels_send();
  ADD_STATE(rounds, is_round);
  report(is_round);
}

// Work in flight gets a moment to end. The wait is bounded because a collective may be stuck.
static void send_the_rest(void) {
  for (int step = 0; step < SETTLE_STEPS; step++) {
    nap(SETTLE_STEP_MS);
    cupti_flush(false);
    if (!channels_outstanding() && !activity_outstanding())
      break;
  }
  channels_accept(false);
  cupti_flush(true);
  channels_send();
  ADD_STATE(rounds, 1);
}

static void fall_asleep(void) {
  nccl_report_tasks(false);
  cupti_disable();
  send_the_rest();
  cupti_leave();
  SET_STATE(awake, 0);
}

static void *follow_semaphore(void *unused) {
  pthread_setname_np(pthread_self(), "gtrace-agent");
  // The first naps are short, since gtrace often attaches just after the job has loaded the agent.
  for (unsigned asleep_ms = 1;;) {
    if (gtrace_report_semaphore == 0 && !STATE(awake)) {
      nap(asleep_ms);
      asleep_ms = asleep_ms < LONGEST_NAP_MS ? asleep_ms + 1 : LONGEST_NAP_MS;
      continue;
    }
    pthread_mutex_lock(&control);
    if (exiting) {
      pthread_mutex_unlock(&control);
      return NULL;
    }
    bool traced = gtrace_report_semaphore != 0;
    if (traced && STATE(awake))
      tick();
    else if (traced)
      wake(false);
    else if (STATE(awake))
      fall_asleep();
    pthread_mutex_unlock(&control);
    nap(TICK_MS);
  }
}

// After this the agent calls neither CUPTI nor the driver, whose own handlers are about to run.
static void before_exit(void) {
  int saved = errno;
  exiting = true;
  if (borrow_control()) {
    if (STATE(awake)) {
      nccl_report_tasks(false);
      send_the_rest();
      report(false);
      SET_STATE(awake, 0);
    }
    SET_STATE(running, 0);
    pthread_mutex_unlock(&control);
  }
  errno = saved;
}

// Handlers run last to first, so this is called again once a library has registered its own.
void flush_at_exit(void) { atexit(before_exit); }

// The child has none of the threads that held the locks. Nothing is locked before the fork, which
// could only make the job wait.
static void after_fork_in_child(void) {
  control = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  starting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  nccl_forget();
  channels_forget();
  cupti_forget();
  gtrace_agent_state = (struct gtrace_state){0};
}

static int create_thread(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, follow_semaphore, NULL);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error == 0)
    pthread_detach(thread);
  return error;
}

int gtrace_start(void) {
  int saved = errno, error = 0;
  pthread_mutex_lock(&starting);
  if (!has_handlers) {
    error = pthread_atfork(NULL, NULL, after_fork_in_child);
    has_handlers = error == 0;
    flush_at_exit();
  }
  if (error == 0 && !STATE(running)) {
    SET_STATE(running, 1); // before the thread can report
    error = create_thread();
    SET_STATE(running, error == 0);
  }
  pthread_mutex_unlock(&starting);
  errno = saved;
  return error;
}

// A job that is traced from its start must not get ahead of the thread. Without a thread the agent
// stays asleep, since nothing would ever put it back.
static void start_and_catch_up(bool inside_cuinit) {
  int saved = errno;
  if (gtrace_report_semaphore == 0) {
    gtrace_start();
  } else if (borrow_control()) {
    if (!exiting && gtrace_start() == 0) {
      if (!STATE(awake))
        wake(inside_cuinit);
      else if (STATE(cupti) == GTRACE_CUPTI_NO_DRIVER)
        cupti_start(inside_cuinit);
      report(false);
    }
    pthread_mutex_unlock(&control);
  }
  errno = saved;
}

void start_from_nccl(void) { start_and_catch_up(false); }

// The driver calls this inside cuInit, for CUDA_INJECTION64_PATH. It takes 1 for success.
int InitializeInjection(void) {
  start_and_catch_up(true);
  return 1;
}
