// Threads that wait. No wait may fail or end early, unless a signal handler has run.
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "job.h"

enum { WAIT_MS = 20, WAIT_NS = WAIT_MS * 1000000, BULK_SIZE = 1 << 20 };

static int numbers[2], bulk[2], poller;
static sem_t semaphore;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long fed;

void set_up_waits(void) {
  CHECK(pipe(numbers) == 0 && pipe(bulk) == 0 && sem_init(&semaphore, 0, 0) == 0);
  poller = epoll_create1(0);
}

#define CHECK_FULL_WAIT(call)                                                                      \
  do {                                                                                             \
    int64_t start = now_ns();                                                                      \
    errno = EDOM;                                                                                  \
    CHECK((call) == 0 && errno == EDOM);                                                           \
    CHECK(now_ns() - start >= WAIT_NS);                                                            \
  } while (0)

static void in_sleep(void) { CHECK_FULL_WAIT(nanosleep(&(struct timespec){0, WAIT_NS}, NULL)); }

static void in_poll(void) { CHECK_FULL_WAIT(poll(NULL, 0, WAIT_MS)); }

static void in_epoll(void) {
  CHECK_FULL_WAIT(epoll_wait(poller, &(struct epoll_event){0}, 1, WAIT_MS));
}

static void in_long_sleep(void) {
  int64_t start = now_ns();
  CHECK(nanosleep(&(struct timespec){2, 0}, NULL) == 0);
  dprintf(1, "slept %ld\n", (long)(now_ns() - start));
}

// Signals are let in only during the wait, so that each must end it.
static void in_ppoll(void) {
  sigset_t none;
  sigemptyset(&none);
  long before = signals_taken;
  int result = ppoll(NULL, 0, &(struct timespec){0, WAIT_NS}, &none);
  CHECK(signals_taken == before ? result == 0 : result == -1 && errno == EINTR);
}

static void in_read(void) {
  static long expected;
  long number;
  CHECK(read(numbers[0], &number, sizeof number) == sizeof number && number == ++expected);
}

static void in_condition(void) {
  pthread_mutex_lock(&mutex);
  for (long seen = fed; fed == seen;)
    CHECK(pthread_cond_wait(&changed, &mutex) == 0);
  pthread_mutex_unlock(&mutex);
}

static void in_semaphore(void) { CHECK(sem_wait(&semaphore) == 0); }

static void feed(void) {
  pthread_mutex_lock(&mutex);
  fed++;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
  sem_post(&semaphore);
  nap(3000);
}

static void write_numbers(void) {
  static long number;
  number++;
  CHECK(write(numbers[1], &number, sizeof number) == sizeof number);
  nap(3000);
}

// A stop would make this write return early, with part of its count.
static void in_bulk_write(void) {
  static char data[BULK_SIZE];
  CHECK(write(bulk[1], data, sizeof data) == sizeof data);
}

static void drain(void) {
  static char data[BULK_SIZE];
  CHECK(read(bulk[0], data, sizeof data) > 0);
  nap(3000);
}

const struct kind waiting_kinds[] = {
    {"sleep", in_sleep, 0},
    {"long-sleep", in_long_sleep, 0},
    {"poll", in_poll, 0},
    {"epoll", in_epoll, 0},
    {"ppoll", in_ppoll, 0},
    {"read", in_read, 1},
    {"write", write_numbers, 0},
    {"condition", in_condition, 1},
    {"semaphore", in_semaphore, 1},
    {"feed", feed, 0},
    {"bulk-write", in_bulk_write, 0},
    {"drain", drain, 0},
    {0},
};
