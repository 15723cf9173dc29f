// Signals that are counted at both ends.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "job.h"

enum { MAX_UNDER_WAY = 16 };

_Thread_local volatile long signals_taken;
static atomic_long sent, sent_sum, taken, taken_sum;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;

static void take(int signal, siginfo_t *info, void *context) {
  (void)context;
  signals_taken++;
  if (signal != SIGRTMIN)
    return;
  CHECK(info->si_code == SI_QUEUE);
  taken_sum += info->si_value.sival_int;
  taken++;
}

void set_up_signals(void) {
  struct sigaction action = {.sa_sigaction = take, .sa_flags = SA_SIGINFO | SA_RESTART};
  CHECK(sigaction(SIGRTMIN, &action, NULL) == 0 && sigaction(SIGALRM, &action, NULL) == 0);
}

void send_signals(void) {
  pthread_mutex_lock(&sending);
  if (sent == 0)
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
  if (sent - taken < MAX_UNDER_WAY) {
    int value = (int)++sent;
    sent_sum += value;
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = value}) == 0);
  }
  pthread_mutex_unlock(&sending);
  nap(500);
}

void check_signal_counts(void) {
  pthread_mutex_lock(&sending);
  for (int64_t start = now_ns(); taken < sent && now_ns() - start < 10000000000;)
    nap(1000);
  CHECK(taken == sent && taken_sum == sent_sum);
  pthread_mutex_unlock(&sending);
}
