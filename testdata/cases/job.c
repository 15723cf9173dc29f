// A job that does as it is told: first by its arguments, then by the lines of its input. It answers
// each order with "PID TID FIRST COUNT": who made launches for it, and their numbers. A launch's
// number is the width of its grid.
#include "driver.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned launched;
static sem_t work_given, work_done;

static struct batch {
  pid_t tid;
  unsigned first, count;
} batch;

static void *find(const char *name) {
  void *symbol = dlsym(RTLD_DEFAULT, name);
  if (!symbol)
    errx(1, "%s", dlerror());
  return symbol;
}

static pthread_t start(void *(*body)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, NULL))
    errx(1, "cannot start a thread");
  return thread;
}

// Makes the batch's launches, and then one wait.
static void *launch_batch(void *) {
  launch_kernel *launch = find("cuLaunchKernel");
  stream_synchronize *synchronize = find("cuStreamSynchronize");
  batch.tid = gettid();
  for (unsigned i = 0; i < batch.count; i++) {
    unsigned number = ++launched;
    if (launch(&batch, number, 2, 3, 4, 5, 6, 0, STREAM, NULL, NULL) != (int)number + 20)
      errx(1, "launch %u was corrupted", number);
  }
  if (synchronize(STREAM))
    errx(1, "a wait was corrupted");
  return NULL;
}

static void *work(void *) {
  while (sem_wait(&work_given) == 0) {
    launch_batch(NULL);
    sem_post(&work_done);
  }
  return NULL;
}

static void *wait_forever(void *) {
  stream_synchronize *synchronize = find("cuStreamSynchronize");
  batch.tid = gettid();
  synchronize(STUCK_STREAM);
  return NULL;
}

static void on_main(const char *count) {
  batch.count = atoi(count);
  launch_batch(NULL);
}

static void on_old_thread(const char *count) {
  batch.count = atoi(count);
  sem_post(&work_given);
  sem_wait(&work_done);
}

static void on_new_thread(const char *count) {
  batch.count = atoi(count);
  pthread_join(start(launch_batch), NULL);
}

static void hang(const char *) {
  start(wait_forever);
  sem_wait(find(STUCK_SEMAPHORE));
}

static void load(const char *path) {
  if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL))
    errx(1, "%s", dlerror());
}

static void call(const char *name) { ((void (*)(void))find(name))(); }

static void map_as_code(const char *path) {
  int file = open(path, O_RDONLY);
  if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED)
    err(1, "map %s", path);
  close(file);
}

static int hook(void *, unsigned grid_x) { return grid_x + 20; }

// Overwrites the launch function's entry with a jump, as hooking libraries do.
static void patch(const char *) {
  struct __attribute__((packed)) {
    uint8_t jump_through_next_word[6];
    void *target;
  } code = {{0xff, 0x25}, hook};

  char *entry = find("cuLaunchKernel");
  char *page = entry - (uintptr_t)entry % getpagesize();
  size_t size = entry + sizeof code - page;
  if (mprotect(page, size, PROT_READ | PROT_WRITE))
    err(1, "make code writable");
  memcpy(entry, &code, sizeof code);
  if (mprotect(page, size, PROT_READ | PROT_EXEC))
    err(1, "make code executable");
}

// The child takes the orders from here on.
static void hand_to_child(const char *) {
  pid_t child = fork();
  if (child < 0)
    err(1, "fork");
  int status;
  if (child > 0)
    exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

static void execute(const char *order) {
  execl("/proc/self/exe", "job", order, NULL);
  err(1, "exec");
}

static void *serve(void *);

static void answer(void) {
  printf("%d %d %u %u\n", getpid(), batch.tid, batch.first, batch.count);
  fflush(stdout);
}

static pthread_t main_thread;

static void *outlive_main(void *) {
  pthread_join(main_thread, NULL);
  answer();
  return serve(NULL);
}

static void end_main_thread(const char *) {
  main_thread = pthread_self();
  start(outlive_main);
  pthread_exit(NULL);
}

// Like a filter from before Linux 6.11, it kills at amd64's numbers that were unassigned then. One
// of them is now the way back from a return probe.
static void filter_calls(const char *) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 335, 0, 2),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 423, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof code / sizeof *code, code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter))
    err(1, "seccomp");
}

static void quit(const char *status) { exit(atoi(status)); }

static const struct {
  const char *name;
  void (*run)(const char *argument);
} orders[] = {
    {"launch", on_main},
    {"old-thread", on_old_thread},
    {"new-thread", on_new_thread},
    {"hang", hang},
    {"load", load},
    {"call", call},
    {"map", map_as_code},
    {"patch", patch},
    {"fork", hand_to_child},
    {"exec", execute},
    {"end-main-thread", end_main_thread},
    {"seccomp", filter_calls},
    {"exit", quit},
};

static void obey(char *line) {
  const char *name = strsep(&line, " ");
  batch = (struct batch){.tid = gettid(), .first = launched + 1};
  for (size_t i = 0; i < sizeof orders / sizeof *orders; i++) {
    if (strcmp(name, orders[i].name) == 0) {
      orders[i].run(line);
      return;
    }
  }
  errx(1, "unknown order %s", name);
}

static void *serve(void *) {
  char line[4096];
  while (fgets(line, sizeof line, stdin)) {
    line[strcspn(line, "\n")] = '\0';
    obey(line);
    answer();
  }
  exit(0);
}

int main(int count, char **arguments) {
  sem_init(&work_given, 0, 0);
  sem_init(&work_done, 0, 0);
  start(work);
  for (int i = 1; i < count; i++)
    obey(arguments[i]);
  answer();
  serve(NULL);
}
