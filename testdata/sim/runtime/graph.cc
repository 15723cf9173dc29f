// Stream capture and graphs.
#include "entry.h"
#include "functions.h"

static cudaError_t get_capture(cudaStream_t stream, cudaStreamCaptureStatus *status,
                               unsigned long long *id, cudaGraph_t *graph,
                               const cudaGraphNode_t **dependencies,
                               const cudaGraphEdgeData **edges, size_t *count) {
  return DRIVER_AS("cuStreamGetCaptureInfo", cuStreamGetCaptureInfo_v3, 0)(
      stream, reinterpret_cast<CUstreamCaptureStatus *>(status), reinterpret_cast<cuuint64_t *>(id),
      graph, dependencies, reinterpret_cast<const CUgraphEdgeData **>(edges), count);
}

static cudaError_t update_capture(cudaStream_t stream, cudaGraphNode_t *dependencies,
                                  const cudaGraphEdgeData *edges, size_t count, unsigned flags) {
  return DRIVER_AS("cuStreamUpdateCaptureDependencies", cuStreamUpdateCaptureDependencies_v2, 0)(
      stream, dependencies, reinterpret_cast<const CUgraphEdgeData *>(edges), count, flags);
}

ENTRY(cudaStreamBeginCapture, (cudaStream_t stream, cudaStreamCaptureMode mode)) {
  return DRIVER(cuStreamBeginCapture)(stream, CUstreamCaptureMode(mode));
}

ENTRY(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph)) {
  return DRIVER(cuStreamEndCapture)(stream, graph);
}

ENTRY(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus *status)) {
  return DRIVER(cuStreamIsCapturing)(stream, reinterpret_cast<CUstreamCaptureStatus *>(status));
}

ENTRY(cudaStreamGetCaptureInfo_v2,
      (cudaStream_t stream, cudaStreamCaptureStatus *status, unsigned long long *id,
       cudaGraph_t *graph, const cudaGraphNode_t **dependencies, size_t *count)) {
  return get_capture(stream, status, id, graph, dependencies, nullptr, count);
}

ENTRY(cudaStreamGetCaptureInfo_v3,
      (cudaStream_t stream, cudaStreamCaptureStatus *status, unsigned long long *id,
       cudaGraph_t *graph, const cudaGraphNode_t **dependencies, const cudaGraphEdgeData **edges,
       size_t *count)) {
  return get_capture(stream, status, id, graph, dependencies, edges, count);
}

ENTRY(cudaStreamUpdateCaptureDependencies,
      (cudaStream_t stream, cudaGraphNode_t *dependencies, size_t count, unsigned flags)) {
  return update_capture(stream, dependencies, nullptr, count, flags);
}

ENTRY(cudaStreamUpdateCaptureDependencies_v2,
      (cudaStream_t stream, cudaGraphNode_t *dependencies, const cudaGraphEdgeData *edges,
       size_t count, unsigned flags)) {
  return update_capture(stream, dependencies, edges, count, flags);
}

ENTRY(cudaThreadExchangeStreamCaptureMode, (cudaStreamCaptureMode * mode)) {
  return DRIVER(cuThreadExchangeStreamCaptureMode)(reinterpret_cast<CUstreamCaptureMode *>(mode));
}

ENTRY(cudaGraphAddEmptyNode,
      (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count)) {
  return DRIVER(cuGraphAddEmptyNode)(node, graph, after, count);
}

ENTRY(cudaGraphAddEventRecordNode,
      (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
       cudaEvent_t event)) {
  return DRIVER(cuGraphAddEventRecordNode)(node, graph, after, count, event);
}

ENTRY(cudaGraphAddEventWaitNode, (cudaGraphNode_t * node, cudaGraph_t graph,
                                  const cudaGraphNode_t *after, size_t count, cudaEvent_t event)) {
  return DRIVER(cuGraphAddEventWaitNode)(node, graph, after, count, event);
}

ENTRY(cudaGraphAddHostNode,
      (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
       const cudaHostNodeParams *call)) {
  CUDA_HOST_NODE_PARAMS driver_call{call->fn, call->userData};
  return DRIVER(cuGraphAddHostNode)(node, graph, after, count, &driver_call);
}

ENTRY(cudaGraphAddKernelNode,
      (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
       const cudaKernelNodeParams *launch)) {
  CUDA_KERNEL_NODE_PARAMS driver_launch{};
  TRY(function_of(launch->func, &driver_launch.func));
  set_shape(driver_launch, launch->gridDim, launch->blockDim, launch->sharedMemBytes);
  driver_launch.kernelParams = launch->kernelParams;
  driver_launch.extra = launch->extra;
  return DRIVER(cuGraphAddKernelNode)(node, graph, after, count, &driver_launch);
}

ENTRY(cudaGraphAddDependencies,
      (cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to, size_t count)) {
  return DRIVER_AS("cuGraphAddDependencies", cuGraphAddDependencies_v2, 0)(graph, from, to, nullptr,
                                                                           count);
}

ENTRY(cudaUserObjectCreate, (cudaUserObject_t * object, void *data, cudaHostFn_t destroy,
                             unsigned references, unsigned flags)) {
  return DRIVER(cuUserObjectCreate)(object, data, destroy, references, flags);
}

ENTRY(cudaGraphRetainUserObject,
      (cudaGraph_t graph, cudaUserObject_t object, unsigned references, unsigned flags)) {
  return DRIVER(cuGraphRetainUserObject)(graph, object, references, flags);
}

ENTRY(cudaGraphInstantiateWithFlags,
      (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags)) {
  return DRIVER(cuGraphInstantiateWithFlags)(executable, graph, flags);
}

ENTRY(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream)) {
  return DRIVER(cuGraphLaunch)(executable, stream);
}

ENTRY(cudaGraphLaunch_ptsz, (cudaGraphExec_t executable, cudaStream_t stream)) {
  return DRIVER_PTSZ(cuGraphLaunch)(executable, stream);
}

ENTRY(cudaGraphExecDestroy, (cudaGraphExec_t executable)) {
  return DRIVER(cuGraphExecDestroy)(executable);
}

ENTRY(cudaGraphDestroy, (cudaGraph_t graph)) { return DRIVER(cuGraphDestroy)(graph); }
