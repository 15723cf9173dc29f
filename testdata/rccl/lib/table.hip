// The exported functions. From 2.21 they jump through a table that the first call fills in, and
// before that they hold the code themselves. This file comes last in its unit, after all that it
// names.
#include "comm.h"

#if RCCL_VERSION >= 22100

struct FunctionTable {
  uint64_t size;
  void *entries[37];
};

static FunctionTable table;

static int not_in_this_library() { return 5; }

#define ENTRY(name) reinterpret_cast<void *>(name##_impl)

__attribute__((noinline)) static FunctionTable *fill_table() {
  void *const none = reinterpret_cast<void *>(not_in_this_library);
  int next = 0;
  auto add = [&](auto... entries) { ((table.entries[next++] = entries), ...); };
  table.size = sizeof table;
  add(none, ENTRY(ncclAllReduce), ENTRY(ncclAllToAll), ENTRY(ncclAllToAllv), ENTRY(ncclBroadcast));
  add(ENTRY(ncclGather), none, none, none, ENTRY(ncclSend));
  add(ENTRY(ncclRecv), none, none, ENTRY(ncclGroupStart), ENTRY(ncclGroupEnd));
  add(ENTRY(ncclGetVersion), none, ENTRY(ncclCommInitRank), none, none);
  add(none, none, none, none, none);
  add(none, none, ENTRY(ncclCommCount), ENTRY(ncclCommCuDevice), ENTRY(ncclCommUserRank));
  add(none, none, none, none, none, none, none);
  // RCCL shows the table to profilers here, which keeps the compiler from doing without it.
  asm volatile("" : : "r"(&table) : "memory");
  return &table;
}

static const FunctionTable *function_table() {
  static const FunctionTable *filled = fill_table();
  return filled;
}

#define FORWARD(name, entry, ...)                                                                  \
  return reinterpret_cast<decltype(&name)>(function_table()->entries[entry])(__VA_ARGS__)

#else

#define FORWARD(name, entry, ...) [[clang::always_inline]] return name##_impl(__VA_ARGS__)

#endif

int ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                  ncclComm *comm, hipStream_t stream) {
  FORWARD(ncclAllReduce, 1, from, to, count, type, op, comm, stream);
}

int ncclAllToAll(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm *comm,
                 hipStream_t stream) {
  FORWARD(ncclAllToAll, 2, from, to, count, type, comm, stream);
}

int ncclAllToAllv(const void *from, const size_t *send_counts, const size_t *send_places, void *to,
                  const size_t *receive_counts, const size_t *receive_places, ncclDataType_t type,
                  ncclComm *comm, hipStream_t stream) {
  FORWARD(ncclAllToAllv, 3, from, send_counts, send_places, to, receive_counts, receive_places,
          type, comm, stream);
}

int ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                  ncclComm *comm, hipStream_t stream) {
  FORWARD(ncclBroadcast, 4, from, to, count, type, root, comm, stream);
}

int ncclGather(const void *from, void *to, size_t count, ncclDataType_t type, int root,
               ncclComm *comm, hipStream_t stream) {
  FORWARD(ncclGather, 5, from, to, count, type, root, comm, stream);
}

int ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, ncclComm *comm,
             hipStream_t stream) {
  FORWARD(ncclSend, 9, from, count, type, peer, comm, stream);
}

int ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm *comm,
             hipStream_t stream) {
  FORWARD(ncclRecv, 10, to, count, type, peer, comm, stream);
}

int ncclGroupStart() { FORWARD(ncclGroupStart, 13); }

int ncclGroupEnd() { FORWARD(ncclGroupEnd, 14); }

int ncclGetVersion(int *version) { FORWARD(ncclGetVersion, 15, version); }

int ncclCommInitRank(ncclComm **made, int ranks, ncclUniqueId id, int rank) {
  FORWARD(ncclCommInitRank, 17, made, ranks, id, rank);
}

int ncclCommCount(ncclComm *comm, int *ranks) { FORWARD(ncclCommCount, 27, comm, ranks); }

int ncclCommCuDevice(ncclComm *comm, int *device) { FORWARD(ncclCommCuDevice, 28, comm, device); }

int ncclCommUserRank(ncclComm *comm, int *rank) { FORWARD(ncclCommUserRank, 29, comm, rank); }
