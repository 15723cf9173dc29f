// A real kernel and the proxy each work out the number of steps. This one reads it from the plan.
#include "nccl_proxy_ops.h"

#include "nccl_layout.h"

namespace {

// NCCL keeps one pair of connections to a peer for collectives, and one for sends and receives.
enum class Traffic { collective, point_to_point };

struct Neighbours {
  std::vector<int> send_to, receive_from;
  Traffic traffic = Traffic::collective;
};

char *find_plan(char *host_comm, const char *argument_block) {
  for (char *plan = NCCL("ncclComm.planner.planQueue.head").pointer(host_comm); plan;
       plan = NCCL("ncclKernelPlan.next").pointer(plan))
    if (NCCL("ncclKernelPlan.kernelArgs").pointer(plan) == argument_block)
      return plan;
  die("no plan of NCCL's belongs to the kernel being launched");
}

// A broadcast or a reduction is a ring that is cut in front of the rank where the data starts.
Neighbours chain(int previous, int next, bool is_first, bool is_last) {
  Neighbours neighbours;
  if (!is_first)
    neighbours.receive_from = {previous};
  if (!is_last)
    neighbours.send_to = {next};
  return neighbours;
}

Neighbours tree(char *channel) {
  const Member &down = NCCL("ncclChannel.tree.down");
  int *children = reinterpret_cast<int *>(down.address(channel));
  std::vector<int> ranks(children, children + down.size() / sizeof(int));
  ranks.push_back(NCCL("ncclChannel.tree.up").integer(channel));
  std::erase(ranks, -1);
  return {ranks, ranks};
}

Neighbours neighbours_of(char *op, char *channel, int rank) {
  uint64_t pattern = NCCL("ncclProxyOp.pattern").number(op);
  int root = NCCL("ncclProxyOp.root").integer(op);
  int previous = NCCL("ncclChannel.ring.prev").integer(channel);
  int next = NCCL("ncclChannel.ring.next").integer(channel);
  if (pattern == NCCL("ncclPatternRing").enumerator() ||
      pattern == NCCL("ncclPatternRingTwice").enumerator())
    return chain(previous, next, false, false);
  if (pattern == NCCL("ncclPatternPipelineFrom").enumerator())
    return chain(previous, next, rank == root, next == root);
  if (pattern == NCCL("ncclPatternPipelineTo").enumerator())
    return chain(previous, next, previous == root, rank == root);
  if (pattern == NCCL("ncclPatternTreeUpDown").enumerator())
    return tree(channel);
  if (pattern == NCCL("ncclPatternSend").enumerator())
    return {{root}, {}, Traffic::point_to_point};
  if (pattern == NCCL("ncclPatternRecv").enumerator())
    return {{}, {root}, Traffic::point_to_point};
  if (pattern == NCCL("ncclPatternProfiler").enumerator()) // it only watches the rings
    return {};
  die("proxy pattern " + std::to_string(pattern) + " is not simulated");
}

char *connection_to(char *channel, int peer, bool sends, Traffic traffic) {
  char *channel_peer = NCCL("ncclChannel.peers").pointer<char *>(channel)[peer];
  const Member &side = sends ? NCCL("ncclChannelPeer.send") : NCCL("ncclChannelPeer.recv");
  char *connector = side.address(channel_peer) + int(traffic) * NCCL("ncclConnector").size();
  return NCCL("ncclConnector.conn").address(connector);
}

} // namespace

std::vector<ProxyOp> find_proxy_ops(const Communicator &comm, const NcclArguments &arguments) {
  if (NCCL("ncclComm.nNodes").integer(comm.host_comm) == 1)
    return {};
  std::vector<ProxyOp> ops;
  char *plan = find_plan(comm.host_comm, arguments.original);
  for (char *op = NCCL("ncclKernelPlan.proxyOpQueue.head").pointer(plan); op;
       op = NCCL("ncclProxyOp.enqNext").pointer(op)) {
    char *channel = NCCL("ncclComm.channels").address(comm.host_comm) +
                    NCCL("ncclProxyOp.channelId").number(op) * NCCL("ncclChannel").size();
    Neighbours neighbours = neighbours_of(op, channel, comm.rank);
    for (bool sends : {true, false})
      for (int peer : sends ? neighbours.send_to : neighbours.receive_from) {
        char *connection = connection_to(channel, peer, sends, neighbours.traffic);
        if (NCCL("ncclConnInfo.connFifo").pointer(connection)) // only the network has one
          ops.push_back({connection, sends, NCCL("ncclProxyOp.nsteps").number(op),
                         NCCL("ncclProxyOp.sliceSteps").number(op),
                         NCCL("ncclProxyOp.chunkSteps").number(op)});
      }
  }
  return ops;
}
