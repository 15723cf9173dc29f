#include "nccl_peers.h"

#include "nccl_layout.h"

#include <cinttypes>

namespace {

std::mutex communicators_mutex;
auto &communicators = *new std::map<const char *, std::shared_ptr<Communicator>>;
auto &pool_owners = *new std::map<CUmemoryPool, char *>;

std::shared_ptr<Communicator> add_communicator(char *host_comm, const std::string &label) {
  return communicators[NCCL("ncclComm.devComm").pointer(host_comm)] =
             std::make_shared<Communicator>(
                 Communicator{label,
                              host_comm,
                              NCCL("ncclComm.rank").integer(host_comm),
                              NCCL("ncclComm.nRanks").integer(host_comm),
                              map_shared<Arrivals>(text_setting("SIM_DIR") + "/arrivals-" + label),
                              {}});
}

std::string hash_of(const char *host_comm) {
  char text[17];
  snprintf(text, sizeof text, "%016" PRIx64, NCCL("ncclComm.commHash").number(host_comm));
  return text;
}

} // namespace

void declare_communicator(void *comm, const char *label) {
  std::lock_guard lock(communicators_mutex);
  add_communicator(static_cast<char *>(comm), label);
}

void set_collective_time(void *comm, int64_t microseconds) {
  const char *device_comm = NCCL("ncclComm.devComm").pointer(static_cast<char *>(comm));
  find_communicator(device_comm)->collective_us = microseconds;
}

void note_memory_pool(CUmemoryPool *handle) {
  if (!runs_framework())
    return;
  std::lock_guard lock(communicators_mutex);
  pool_owners[*handle] = NCCL("ncclComm.memPool").owner(reinterpret_cast<char *>(handle));
}

void forget_memory_pool(CUmemoryPool pool) {
  std::lock_guard lock(communicators_mutex);
  if (auto owner = pool_owners.extract(pool))
    communicators.erase(NCCL("ncclComm.devComm").pointer(owner.mapped()));
}

std::shared_ptr<Communicator> find_communicator(const char *device_comm) {
  std::lock_guard lock(communicators_mutex);
  if (auto found = communicators.find(device_comm); found != communicators.end())
    return found->second;
  for (auto [_, host_comm] : pool_owners)
    if (NCCL("ncclComm.devComm").pointer(host_comm) == device_comm)
      return add_communicator(host_comm, hash_of(host_comm));
  return nullptr;
}

void Communicator::arrive(const NcclWork &work) {
  arrivals.collective_kernels[rank] += work.has_collectives;
  for (auto [peer, bytes] : work.bytes_to_peer)
    arrivals.bytes_sent[rank][peer] += bytes;
  for (auto [peer, bytes] : work.bytes_from_peer)
    arrivals.bytes_expected[peer][rank] += bytes;
  arrivals.changed.ring();
}

bool Communicator::peers_arrived(const NcclWork &work) const {
  for (int peer = 0; peer < size; peer++) {
    if (work.has_collectives &&
        arrivals.collective_kernels[peer] < arrivals.collective_kernels[rank])
      return false;
    if (work.bytes_to_peer.contains(peer) &&
        arrivals.bytes_expected[rank][peer] < arrivals.bytes_sent[rank][peer])
      return false;
    if (work.bytes_from_peer.contains(peer) &&
        arrivals.bytes_sent[peer][rank] < arrivals.bytes_expected[peer][rank])
      return false;
  }
  return true;
}
