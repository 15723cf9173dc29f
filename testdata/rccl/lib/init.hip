#include "comm.h"

#include <stdlib.h>

extern "C" hipError_t hipGetDevice(int *);
extern "C" hipError_t hipDeviceGetPCIBusId(char *, int size, int device);
extern "C" int sscanf(const char *, const char *, ...);

int ncclGetVersion_impl(int *version) {
  *version = RCCL_VERSION;
  return 0;
}

static int64_t bus_of(int device) {
  char text[32] = "";
  unsigned domain = 0, bus = 0, slot = 0, function = 0;
  hipDeviceGetPCIBusId(text, sizeof text, device);
  sscanf(text, "%x:%x:%x.%x", &domain, &bus, &slot, &function);
  return int64_t{domain} << 20 | bus << 12 | slot << 4 | function;
}

int ncclCommInitRank_impl(ncclComm **made, int ranks, ncclUniqueId id, int rank) {
  auto *comm = *made = static_cast<ncclComm *>(calloc(1, sizeof(ncclComm)));
  comm->sharedRes = static_cast<ncclSharedResources *>(calloc(1, sizeof(ncclSharedResources)));
  comm->magic = ~id.words[0];
#if RCCL_VERSION >= 21800
  comm->commHash = id.words[0];
#endif
  comm->rank = rank;
  comm->nRanks = ranks;
  comm->nNodes = 1;
  hipGetDevice(&comm->cudaDev);
  comm->busId = bus_of(comm->cudaDev);
  return hipEventCreate(&comm->doneEvent);
}

// This is inlined, so an accessor reads more than its own member.
static int answer(const ncclComm *comm, const int &member, int *to) {
  if (int failure = __atomic_load_n(&comm->asyncResult, __ATOMIC_ACQUIRE))
    return failure;
  *to = member;
  return 0;
}

int ncclCommCount_impl(ncclComm *comm, int *ranks) { return answer(comm, comm->nRanks, ranks); }

int ncclCommCuDevice_impl(ncclComm *comm, int *to) { return answer(comm, comm->cudaDev, to); }

int ncclCommUserRank_impl(ncclComm *comm, int *rank) { return answer(comm, comm->rank, rank); }
