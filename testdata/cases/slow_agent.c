// An agent that is slow to wake and holds all its records back until the end. It is built with
// agent/probes.S, and appends each change of its state to the file SLOW_AGENT_LOG.
#include "probes.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern volatile uint16_t gtrace_report_semaphore;
struct gtrace_state gtrace_agent_state;

enum { LISTS = 3, DELAY_US = 300000 };

static const uint64_t name = 1ULL << 63 | 1;

static void tell(const char *state) {
  int log = open(getenv("SLOW_AGENT_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0644);
  dprintf(log, "%s\n", state);
  close(log);
}

// The works that belong in a trace have the correlations from 1 on.
static void send_the_rest(void) {
  static struct gtrace_work works[GTRACE_MAX_LIST];
  uint32_t sent = 0;
  for (int list = 0; list < LISTS; list++) {
    for (int i = 0; i < GTRACE_MAX_LIST; i++)
      works[i] = (struct gtrace_work){.next = i + 1 < GTRACE_MAX_LIST ? &works[i + 1] : NULL,
                                      .type = GTRACE_KERNEL,
                                      .name = name,
                                      .correlation = ++sent};
    gtrace_works(works);
  }
}

static void *follow_semaphore(void *) {
  for (;;) {
    while (!gtrace_report_semaphore)
      usleep(1000);
    // Of these, only the name is of use to a trace that has yet to begin.
    char text[] = "slow_kernel";
    gtrace_name(name, text);
    gtrace_works(&(struct gtrace_work){.type = GTRACE_KERNEL, .name = name});
    gtrace_call(0);
    usleep(DELAY_US);
    tell("awake");
    gtrace_agent_state.awake = 1;

    for (; gtrace_report_semaphore; usleep(1000))
      gtrace_agent_state.rounds++;
    while (getenv("SLOW_AGENT_HANGS"))
      pause();
    // Rounds say nothing once the semaphore is down.
    gtrace_agent_state.rounds += 2;
    usleep(DELAY_US);
    gtrace_call(0);
    send_the_rest();
    tell("asleep");
    gtrace_agent_state.awake = 0;
  }
  return NULL;
}

__attribute__((constructor)) static void start(void) {
  pthread_t thread;
  gtrace_agent_state.running = pthread_create(&thread, NULL, follow_semaphore, NULL) == 0;
}

__attribute__((destructor)) static void before_exit(void) {
  if (gtrace_agent_state.awake)
    send_the_rest();
}
