// A made-up NCCL of a version to come, whose fields are where no release has them. The file has the
// name of the one in which NCCL's debug information describes them. A job calls the exported
// functions at the end.
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

// A library that links NCCL in hides its symbols.
#ifdef LINKED_IN
#define API __attribute__((noipa, visibility("hidden")))
#else
#define API __attribute__((noipa))
#endif

#ifndef HASH_TYPE
#define HASH_TYPE uint64_t
#endif

#define MAGIC 0x0280028002800280

struct ncclProxyArgs {
  struct ncclProxyArgs *next, *nextPeer;
  uint64_t opCount;
};

struct ncclProxyState {
  struct {
    struct ncclProxyArgs *active;
  } progressState;
};

struct ncclComm {
  uint64_t startMagic;
  char channels[5000];
  int nRanks;
  int nNodes;
  HASH_TYPE commHash;
  char added[300];
  uint64_t whereTheHashWas;
  int rank;
  int whereTheSizeWas;
  int cudaDev;
  struct ncclProxyState *proxyState;
  uint64_t endMagic;
};

struct ncclTaskColl {
  struct ncclTaskColl *next;
  int func, datatype;
  size_t count;
};

struct ncclKernelPlan {
  struct ncclComm *comm;

  struct {
    struct ncclTaskColl *head;
  } collTaskQueue;
};

// With a SHIFT, the debug information is that of another build.
#ifndef SHIFT
#define SHIFT 0
#endif
#define SHIFTED(comm) ((struct ncclComm *)((char *)(comm) + SHIFT))

API int ncclGetVersion(int *version) {
  *version = 29901;
  return 0;
}

API int ncclCommUserRank(struct ncclComm *comm, int *rank) {
  *rank = SHIFTED(comm)->rank;
  return 0;
}

API int ncclCommCount(struct ncclComm *comm, int *count) {
  *count = SHIFTED(comm)->nRanks;
  return 0;
}

API int ncclCommCuDevice(struct ncclComm *comm, int *device) {
  *device = SHIFTED(comm)->cudaDev;
  return 0;
}

API int
launch_plan(struct ncclComm *,
            struct ncclKernelPlan *) __asm__("_Z16ncclLaunchKernelP8ncclCommP14ncclKernelPlan");

API int launch_plan(struct ncclComm *, struct ncclKernelPlan *) { return 0; }

static struct ncclKernelPlan plan;

API int ncclAllReduce(const void *, void *, size_t, int, int, struct ncclComm *comm, void *) {
  plan.comm = comm;
  return launch_plan(comm, &plan);
}

static struct ncclComm *create(void) {
  struct ncclComm *comm = calloc(1, sizeof *comm + SHIFT);
  *SHIFTED(comm) = (struct ncclComm){
      .startMagic = MAGIC,
      .endMagic = MAGIC,
      .rank = 5,
      .nRanks = 12,
      .nNodes = 2,
      .cudaDev = 3,
      .commHash = (HASH_TYPE)0x1122334455667788,
      .whereTheHashWas = 0xbad,
      .whereTheSizeWas = 99,
  };
  return comm;
}

static void reduce_on(struct ncclComm *comm) {
  enum { FLOAT32 = 7, SUM = 0 };

  ncclAllReduce(NULL, NULL, 1000, FLOAT32, SUM, comm, NULL);
}

void reduce(void) { reduce_on(create()); }

void reduce_on_a_wild_pointer(void) { reduce_on((struct ncclComm *)0xdead0000); }

void reduce_with_a_rank_past_the_size(void) {
  struct ncclComm *comm = create();
  comm->rank = 1 << 30;
  reduce_on(comm);
}

// A process with no thread in NCCL is not searched for communicators.
static void *serve_as_proxy(void *) {
  while (pause())
    ;
  return NULL;
}

// The plan's tasks and the proxy's operations are lists without an end.
void reduce_in_circles(void) {
  static struct ncclProxyArgs operation = {.next = &operation, .nextPeer = &operation};
  static struct ncclProxyState proxy = {{&operation}};
  struct ncclComm *comm = create();
  comm->proxyState = &proxy;
  pthread_t thread;
  pthread_create(&thread, NULL, serve_as_proxy, NULL);
  static struct ncclTaskColl task = {.next = &task};
  plan.collTaskQueue.head = &task;
  reduce_on(comm);
  plan.collTaskQueue.head = NULL;
}
