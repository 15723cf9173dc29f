#include "device_work.h"

#include "api_scope.h"
#include "device.h"

#include <atomic>

static std::atomic<int> current_step = -1;
static thread_local uint64_t current_graph_node;

void set_current_step(int step) { current_step = step; }

void set_graph_node(uint64_t id) { current_graph_node = id; }

Submission device_work(const Activity &activity, Fields description,
                       std::function<void(Fields &)> run) {
  return [activity, description = std::move(description), run = std::move(run),
          device = current_device()](Stream &stream, bool replayed) {
    Placement place{device, stream.id(), ApiScope::correlation(), current_graph_node};
    const Tool *tool = place.correlation ? attached_tool.load() : nullptr;
    void *ticket = tool ? tool->submitted(activity, place) : nullptr;
    stream.enqueue([fields = description, run, replayed, place, tool, ticket,
                    handle = stream.handle(), step = current_step.load(),
                    submitted = unix_ns()]() mutable {
      int64_t start = unix_ns();
      run(fields);
      int64_t end = unix_ns();
      if (ticket)
        tool->finished(ticket, start, end);
      log_truth("device", fields.handle("stream", handle)
                              .add("stream_id", place.stream)
                              .add("device", place.device)
                              .add("correlation", place.correlation)
                              .add("graph_node", place.graph_node)
                              .flag("recorded", ticket)
                              .add("step", step)
                              .flag("replayed", replayed)
                              .add("submit_ns", submitted)
                              .add("start_ns", start)
                              .add("end_ns", end));
    });
  };
}
