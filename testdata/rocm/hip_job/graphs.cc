// Replays of a graph that was captured before the gate, and of one that each step captures.
#include "calls.h"

namespace {

class Graphs : public Workload {
  void step(bool) override {
    hipGraphExec_t fresh = capture(5, 2);
    for (hipGraphExec_t graph : {early_, fresh, early_, fresh})
      CALL("graph_launch", hipGraphLaunch, graph, stream_)
          .address("stream", stream_)
          .address("graph_exec", graph)
          .log();
    wait_for(stream_);
  }

  hipGraphExec_t capture(int launches, uint32_t grid_y) {
    constexpr int global_mode = 0;
    CALL("capture_begin", hipStreamBeginCapture, stream_, global_mode)
        .address("stream", stream_)
        .log();
    thread_is_capturing = true;
    for (int number = 0; number < launches; number++)
      launch_numbered(number, stream_, grid_y);
    thread_is_capturing = false;
    hipGraph_t graph;
    CALL("capture_end", hipStreamEndCapture, stream_, &graph).address("stream", stream_).log();
    hipGraphExec_t instance;
    Record record =
        CALL("graph_instantiate", hipGraphInstantiate, &instance, graph, nullptr, nullptr, 0);
    record.address("graph_exec", instance).log();
    return instance;
  }

  hipStream_t stream_ = create_stream();
  hipGraphExec_t early_ = capture(40, 1);
};

WORKLOAD("graphs", Graphs);

} // namespace
