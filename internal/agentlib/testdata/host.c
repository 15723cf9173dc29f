// Loads the agent and plays the kernel, NCCL and the driver to it, one step for each argument.
// Usage: host LIBRARY SEMAPHORE_ADDRESS STEP...
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nccl_profiler.h"
#include "probes.h"

static void *agent;
static volatile uint16_t *semaphore;
static volatile struct gtrace_state *state;
static struct nccl_profiler *profiler;
// There are two copies of NCCL, and each communicator is named by a letter.
static int masks[2];

static struct {
  void *context;
  uint64_t sequence_numbers[NCCL_NUMBERED_FUNCTIONS];
} communicators[128];

static void *find(const char *name) {
  void *symbol = dlsym(agent, name);
  if (!symbol) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return symbol;
}

static void await_awake(uint64_t awake) {
  while (state->awake != awake)
    usleep(1000);
}

static void print_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) {
    if (atoi(task->d_name) == 0 || atoi(task->d_name) == getpid())
      continue;
    char line[300];
    snprintf(line, sizeof line, "/proc/self/task/%s/status", task->d_name);
    FILE *status = fopen(line, "r");
    while (fgets(line, sizeof line, status))
      if (strstr(line, "Name:") || strstr(line, "SigBlk:"))
        fputs(line, stdout);
    fclose(status);
  }
  closedir(tasks);
}

static void init(int version, int communicator, int copy) {
  char name[32];
  snprintf(name, sizeof name, "ncclProfiler_v%d", version);
  profiler = find(name);
  void **context = &communicators[communicator].context;
  errno = EDOM;
  int result = version == 4 ? profiler->init_v4(context, &masks[copy], NULL, 1, 1, 2, 0, NULL)
                            : profiler->init(context, 1, &masks[copy], NULL, 1, 2, 0, NULL);
  if (result != 0 || errno != EDOM)
    printf("init gave %d and errno %d\n", result, errno);
}

static void *start(int communicator, struct nccl_event event) {
  void *handle = event.type == NCCL_GROUP ? NULL : &handle;
  profiler->start_event(communicators[communicator].context, &handle, &event);
  return handle;
}

static void run_plan(int communicator, bool is_numbered) {
  void *group = start(communicator, (struct nccl_event){.type = NCCL_GROUP});
  void *task = start(communicator, (struct nccl_event){.type = NCCL_COLLECTIVE});
  communicators[communicator].sequence_numbers[4] += is_numbered;
  void *channel =
      start(communicator, (struct nccl_event){.type = NCCL_KERNEL_CHANNEL, .parent = task});
  profiler->record_state(channel, NCCL_KERNEL_CHANNEL_STOP, &(uint64_t){1});
  profiler->stop_event(channel);
  // As NCCL does when it has missed the next work's start.
  profiler->record_state(channel, NCCL_KERNEL_CHANNEL_STOP, &(uint64_t){2});
  profiler->stop_event(channel);
  profiler->stop_event(task);
  profiler->stop_event(group);
  printf("group=%d task=%d channel=%d\n", !!group, !!task, !!channel);
}

static void inject(void) {
  errno = EDOM;
  int result = ((int (*)(void))find("InitializeInjection"))();
  if (result != 1 || errno != EDOM || dlerror())
    printf("InitializeInjection gave %d and errno %d, or left a dlerror\n", result, errno);
}

// The child takes the steps that are left.
static void fork_and_wait(void) {
  int status;
  if (fork() != 0 && wait(&status) > 0)
    exit(status != 0);
  alarm(60);
}

static void take(const char *step);

static void *take_on_thread(void *step) {
  take(step);
  return NULL;
}

static void take_elsewhere(const char *step) {
  pthread_t thread;
  pthread_create(&thread, NULL, take_on_thread, (void *)step);
  pthread_join(thread, NULL);
}

static void take(const char *step) {
  char c, type[32];
  int version, copy, peer, channels;
  size_t count;
  if (strcmp(step, "start") == 0)
    printf("start=%d\n", ((int (*)(void))find("gtrace_start"))());
  else if (strcmp(step, "inject") == 0)
    inject();
  else if (strcmp(step, "raise") == 0)
    *semaphore = 1;
  else if (strcmp(step, "wake") == 0)
    *semaphore = 1, await_awake(1);
  else if (strcmp(step, "sleep") == 0)
    *semaphore = 0, await_awake(0);
  else if (strcmp(step, "round") == 0)
    for (uint64_t before = state->rounds; state->rounds == before;)
      usleep(1000);
  else if (strcmp(step, "fork") == 0)
    fork_and_wait();
  else if (strcmp(step, "close") == 0)
    dlclose(agent);
  else if (strcmp(step, "threads") == 0)
    print_threads();
  else if (strcmp(step, "state") == 0)
    printf("running=%lu awake=%lu communicators=%lu\n", state->running, state->awake,
           state->communicators);
  else if (strcmp(step, "cupti") == 0)
    printf("cupti=%lu detail=%lu\n", state->cupti, state->cupti_detail);
  else if (strcmp(step, "drifted") == 0)
    printf("drifted=%lu\n", state->drifted);
  else if (strcmp(step, "masks") == 0)
    printf("masks=%#x,%#x\n", masks[0], masks[1]);
  else if (sscanf(step, "init %c v%d copy %d", &c, &version, &copy) == 3)
    init(version, c, copy);
  else if (sscanf(step, "finalize %c", &c) == 1)
    profiler->finalize(communicators[(int)c].context);
  else if (sscanf(step, "plan %c", &c) == 1)
    run_plan(c, true);
  else if (sscanf(step, "unnumbered plan %c", &c) == 1)
    run_plan(c, false);
  else if (sscanf(step, "call %c", &c) == 1)
    start(c, (struct nccl_event){.type = NCCL_COLLECTIVE_CALL});
  else if (sscanf(step, "capture %c", &c) == 1)
    start(c, (struct nccl_event){.type = NCCL_COLLECTIVE_CALL, .collective_call.captured = true});
  else if (sscanf(step, "send %c to %d", &c, &peer) == 2)
    start(c, (struct nccl_event){.type = NCCL_TRANSFER, .transfer.peer = peer});
  else if (sscanf(step, "send %c %zu of %31s over %d", &c, &count, type, &channels) == 4)
    start(c, (struct nccl_event){
                 .type = NCCL_TRANSFER,
                 .transfer = {.peer = 1, .count = count, .type = type, .channels = channels}});
  else if (sscanf(step, "begin a send on %c", &c) == 1)
    start(c, (struct nccl_event){.type = NCCL_TRANSFER_CALL});
  else if (sscanf(step, "group %c", &c) == 1)
    start(c, (struct nccl_event){.type = NCCL_GROUP_CALL});
  else if (sscanf(step, "broadcast %c from %d", &c, &peer) == 2)
    start(c, (struct nccl_event){.type = NCCL_COLLECTIVE_CALL,
                                 .collective_call = {.function = "Broadcast", .root = peer}});
  else if (strncmp(step, "elsewhere ", 10) == 0)
    take_elsewhere(step + 10);
  else if (sscanf(step, "scribble %d", &copy) == 1)
    masks[copy] = 0xbad;
  else if (strncmp(step, "load ", 5) != 0 || !dlopen(step + 5, RTLD_NOW))
    printf("cannot %s: %s\n", step, dlerror());
}

int main(int count, char **arguments) {
  alarm(60);
  setbuf(stdout, NULL);
  struct link_map *map;
  agent = dlopen(arguments[1], RTLD_NOW);
  if (!agent || dlinfo(agent, RTLD_DI_LINKMAP, &map) != 0) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  semaphore = (uint16_t *)(map->l_addr + strtoul(arguments[2], NULL, 0));
  state = find("gtrace_agent_state");
  for (int i = 3; i < count; i++)
    take(arguments[i]);
}
