// Every NCCL operation that the loaded version exports, in every step.
#include "communicator.h"
#include "workload.h"

#include <vector>

namespace {

class Coverage : public Workload {
public:
  Coverage() {
    if (!number_setting("JOB_NO_EARLY_GRAPH"))
      capture_if_asked();
  }

  ~Coverage() override {
    for (cudaGraphExec_t graph : graphs_) // NCCL would wait for them for ever
      destroy_graph(graph);
  }

  void after_gate() override {
    use_briefly(std::make_unique<Communicator>("late"));
    if (exported("ncclCommSplit"))
      use_briefly(world_.split("split"));
    capture_if_asked();
  }

  void step() override {
    if (graphs_.empty() || !number_setting("JOB_REPLAYS_ONLY")) {
      single_collectives();
      newer_collectives();
      ring_exchange(world_);
      mixed_group();
    }
    for (cudaGraphExec_t graph : graphs_)
      launch_graph(graph, stream_);
    if (number_setting("JOB_BEHIND_GRAPHS"))
      queue_behind_graphs();
    synchronize(stream_);

    second_.all_reduce({3000, ncclFloat64, second_stream_});
    second_.exchange(NCCL(ncclAllGather), "AllGather", {700, ncclUint8, second_stream_});
    synchronize(second_stream_);
  }

private:
  static bool exported(const char *name) { return find_symbol(Library::nccl, name); }

  void single_collectives() {
    int last = world_.size() - 1;
    world_.all_reduce({1 << 20, ncclFloat32, stream_});
    world_.all_reduce({0, ncclFloat32, stream_});
    world_.exchange(NCCL(ncclAllGather), "AllGather", {256, ncclFloat16, stream_});
    world_.reduce_scatter({8192, ncclBfloat16, stream_});
    world_.rooted(NCCL(ncclBroadcast), "Broadcast", {1000, ncclInt32, stream_}, last);
    world_.broadcast_in_place({333, ncclUint64, stream_}, 0);
    world_.reduce({4096, ncclFloat64, stream_}, last);
  }

  void newer_collectives() {
    if (exported("pncclAllReduce"))
      world_.all_reduce({17, ncclInt64, stream_}, NCCL(pncclAllReduce));
    if (exported("ncclAlltoAll") && !number_setting("JOB_NO_SELF_SENDS")) {
      world_.exchange(NCCL(ncclAlltoAll), "AlltoAll", {512, ncclFloat32, stream_});
      world_.rooted(NCCL(ncclGather), "Gather", {640, ncclUint32, stream_}, 0);
      world_.rooted(NCCL(ncclScatter), "Scatter", {768, ncclInt8, stream_}, world_.size() - 1);
    }
    if (exported("ncclAllReduceConfig"))
      world_.all_reduce_with_config({2048, ncclFloat16, stream_});
  }

  void ring_exchange(Communicator &comm) {
    comm.group([&] {
      comm.send({65536, ncclFloat32, stream_}, (comm.rank() + 1) % comm.size());
      comm.receive({65536, ncclFloat32, stream_}, (comm.rank() + comm.size() - 1) % comm.size());
    });
  }

  // NCCL sorts a group before it numbers the members, and here swaps the first two all-reduces.
  void mixed_group() {
    world_.group([&] {
      world_.all_reduce({1 << 19, ncclFloat32, stream_, +1});
      world_.group([&] {
        world_.all_reduce({4096, ncclFloat32, stream_, -1});
        world_.exchange(NCCL(ncclAllGather), "AllGather", {1024, ncclInt32, stream_});
      });
      world_.reduce_scatter({2000, ncclFloat32, stream_});
      world_.all_reduce({50000, ncclFloat16, stream_});
    });
  }

  // NCCL hands these to its proxy from a host callback, so that they stay behind the replays.
  void queue_behind_graphs() {
    world_.all_reduce({9999, ncclFloat32, stream_});
    ring_exchange(world_);
    world_.reduce_scatter({1111, ncclFloat16, stream_});
  }

  void use_briefly(std::unique_ptr<Communicator> comm) {
    comm->all_reduce({1234, ncclFloat32, stream_});
    comm->all_reduce({4321, ncclInt32, stream_});
    if (comm->size() > 1 || !number_setting("JOB_NO_SELF_SENDS"))
      ring_exchange(*comm);
    synchronize(stream_);
  }

  void capture_if_asked() {
    if (!number_setting("JOB_GRAPHS"))
      return;
    graphs_.push_back(capture_graph(stream_, [&] {
      world_.all_reduce({7777, ncclFloat32, stream_});
      world_.exchange(NCCL(ncclAllGather), "AllGather", {555, ncclFloat16, stream_});
    }));
  }

  Communicator world_{"world", "everyone"};
  Communicator second_{"second"};
  cudaStream_t stream_ = create_stream();
  cudaStream_t second_stream_ = create_stream();
  std::vector<cudaGraphExec_t> graphs_;
};

} // namespace

std::unique_ptr<Workload> make_coverage_workload() { return std::make_unique<Coverage>(); }
