#include "nccl_peers.h"

#include "nccl_layout.h"

namespace {

std::mutex communicators_mutex;
auto &communicators = *new std::map<const char *, std::shared_ptr<Communicator>>;

} // namespace

void declare_communicator(void *comm, const char *label) {
  char *host_comm = static_cast<char *>(comm);
  auto declared = std::make_shared<Communicator>(
      Communicator{label,
                   host_comm,
                   NCCL("ncclComm.rank").integer(host_comm),
                   NCCL("ncclComm.nRanks").integer(host_comm),
                   map_shared<Arrivals>(text_setting("SIM_DIR") + "/arrivals-" + label),
                   {}});
  std::lock_guard lock(communicators_mutex);
  communicators[NCCL("ncclComm.devComm").pointer(host_comm)] = declared;
}

std::shared_ptr<Communicator> find_communicator(const char *device_comm) {
  std::lock_guard lock(communicators_mutex);
  auto found = communicators.find(device_comm);
  return found == communicators.end() ? nullptr : found->second;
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
