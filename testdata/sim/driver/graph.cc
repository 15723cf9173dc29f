// Adding nodes to a graph by hand, as NCCL does during a capture, and replaying it.
#include "graph.h"

#include "device_work.h"
#include "entry.h"
#include "event.h"
#include "kernel.h"

struct CUgraphExec_st {
  std::shared_ptr<Graph> graph;
  uint64_t id;
};

struct CUuserObject_st {
  void *data;
  CUhostFn destroy;
};

namespace {

CUresult add_node(CUgraphNode *node, CUgraph handle, Submission submission) {
  *node = handle->graph->add(std::move(submission));
  return CUDA_SUCCESS;
}

CUresult launch_graph(CUgraphExec executable, Stream &stream) {
  stream.submit([graph = executable->graph, id = executable->id](Stream &target, bool) {
    uint64_t node_id = id << 32;
    for (const Submission &node : graph->nodes) {
      set_graph_node(node_id++);
      node(target, true);
    }
    set_graph_node(0);
    target.enqueue([graph] {}); // keeps the user objects until the replay is over
  });
  return CUDA_SUCCESS;
}

} // namespace

ENTRY cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t) {
  return add_node(node, graph, [](Stream &, bool) {});
}

ENTRY cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t,
                                CUevent event) {
  return add_node(node, graph, event_record(event));
}

ENTRY cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t,
                              CUevent event) {
  return add_node(node, graph, event_wait(event));
}

ENTRY cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t,
                         const CUDA_HOST_NODE_PARAMS *call) {
  return add_node(node, graph, host_call(call->fn, call->userData));
}

ENTRY cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *, size_t,
                              const CUDA_KERNEL_NODE_PARAMS *launch) {
  return add_node(node, graph,
                  kernel_run({launch->func,
                              {launch->gridDimX, launch->gridDimY, launch->gridDimZ},
                              {launch->blockDimX, launch->blockDimY, launch->blockDimZ},
                              launch->kernelParams,
                              launch->extra}));
}

ENTRY cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                const CUgraphEdgeData *, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!handle->graph->runs_before(from[i], to[i]))
      return CUDA_ERROR_NOT_SUPPORTED;
  return CUDA_SUCCESS;
}

ENTRY cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned references,
                         unsigned) {
  if (references != 1)
    return CUDA_ERROR_NOT_SUPPORTED;
  *object = new CUuserObject_st{data, destroy};
  return CUDA_SUCCESS;
}

ENTRY cuGraphRetainUserObject(CUgraph handle, CUuserObject object, unsigned, unsigned flags) {
  if (!(flags & CU_GRAPH_USER_OBJECT_MOVE))
    return CUDA_ERROR_NOT_SUPPORTED;
  std::lock_guard lock(handle->graph->mutex);
  handle->graph->user_objects.emplace_back(object->data, object->destroy);
  delete object;
  return CUDA_SUCCESS;
}

ENTRY cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph handle, unsigned long long) {
  static std::atomic<uint64_t> last_id;
  *executable = new CUgraphExec_st{handle->graph, ++last_id};
  return CUDA_SUCCESS;
}

PTSZ_ENTRIES(cuGraphLaunch, (CUgraphExec executable, CUstream stream),
             launch_graph(executable, STREAM(stream)))

ENTRY cuGraphExecDestroy(CUgraphExec executable) {
  delete executable;
  return CUDA_SUCCESS;
}

ENTRY cuGraphDestroy(CUgraph handle) {
  delete handle;
  return CUDA_SUCCESS;
}
