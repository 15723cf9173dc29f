#include "nccl_network.h"

#include "nccl_layout.h"

namespace {

constexpr uint64_t fifo_slots = 8; // NCCL_STEPS

std::atomic_ref<uint64_t> head_of(char *connection) {
  return std::atomic_ref(*NCCL("ncclConnInfo.head").pointer<uint64_t>(connection));
}

std::atomic_ref<uint64_t> tail_of(char *connection) {
  return std::atomic_ref(*NCCL("ncclConnInfo.tail").pointer<uint64_t>(connection));
}

bool try_send(char *connection, uint64_t first_step, uint64_t end_step) {
  if (head_of(connection) + fifo_slots < end_step)
    return false;
  char *slot = NCCL("ncclConnInfo.connFifo").pointer(connection) +
               first_step % fifo_slots * NCCL("ncclConnFifo").size();
  std::atomic_ref(*reinterpret_cast<int64_t *>(NCCL("ncclConnFifo.size").address(slot))) = 0;
  tail_of(connection) = end_step;
  return true;
}

bool try_receive(char *connection, uint64_t end_step) {
  if (tail_of(connection) < end_step)
    return false;
  head_of(connection) = end_step;
  return true;
}

} // namespace

NetworkTraffic::NetworkTraffic(Communicator &comm, const std::vector<ProxyOp> &ops) {
  for (const ProxyOp &op : ops) {
    Connection &connection = connections_[op.connection];
    connection.sends = op.sends;
    uint64_t &step = comm.next_network_step[op.connection];
    step = (step + op.steps_per_chunk - 1) / op.steps_per_chunk * op.steps_per_chunk;
    for (uint64_t end = step + op.steps; step < end; step += op.steps_per_slice) {
      connection.slices.push_back({step, step + op.steps_per_slice});
      total_slices_++;
    }
  }
}

void NetworkTraffic::advance() { move_slices(1); }

void NetworkTraffic::finish() {
  while (!move_slices(0))
    sleep_us(network_poll_us);
}

bool NetworkTraffic::move_slices(size_t held_back) {
  bool all_moved = true;
  for (auto &[info, connection] : connections_)
    while (connection.slices.size() > held_back) {
      auto [first_step, end_step] = connection.slices.front();
      if (!(connection.sends ? try_send(info, first_step, end_step)
                             : try_receive(info, end_step))) {
        all_moved = false;
        break;
      }
      connection.slices.pop_front();
    }
  return all_moved;
}
