// Stream capture. Other streams join one by waiting for an event; see event.cc.
#include "entry.h"
#include "graph.h"

namespace {

CUresult begin_capture(Stream &stream) {
  static std::atomic<cuuint64_t> last_id;
  if (stream.handle() == CU_STREAM_LEGACY)
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream.capture())
    return CUDA_ERROR_ILLEGAL_STATE;
  auto graph = std::make_shared<Graph>();
  graph->id = ++last_id;
  graph->handle = new CUgraph_st{graph};
  stream.join_capture(graph);
  return CUDA_SUCCESS;
}

CUresult end_capture(Stream &stream, CUgraph *handle) {
  auto graph = stream.capture();
  if (!graph)
    return CUDA_ERROR_ILLEGAL_STATE;
  graph->capturing = false;
  *handle = graph->handle;
  return CUDA_SUCCESS;
}

template <class Value> void set_if_asked(Value *out, std::type_identity_t<Value> value) {
  if (out)
    *out = value;
}

CUresult describe_capture(Stream &stream, CUstreamCaptureStatus *status, cuuint64_t *id = nullptr,
                          CUgraph *handle = nullptr, const CUgraphNode **dependencies = nullptr,
                          const CUgraphEdgeData **edges = nullptr, size_t *count = nullptr) {
  auto graph = stream.capture();
  *status = graph ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  if (graph) {
    set_if_asked(id, graph->id);
    set_if_asked(handle, graph->handle);
    set_if_asked(dependencies, nullptr);
    set_if_asked(edges, nullptr);
    set_if_asked(count, 0);
  }
  return CUDA_SUCCESS;
}

CUresult require_capture(Stream &stream) {
  return stream.capture() ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

} // namespace

PTSZ_ENTRIES(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode),
             begin_capture(STREAM(stream)))
PTSZ_ENTRIES(cuStreamEndCapture, (CUstream stream, CUgraph *graph),
             end_capture(STREAM(stream), graph))
PTSZ_ENTRIES(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
             describe_capture(STREAM(stream), status))
PTSZ_ENTRIES(cuStreamGetCaptureInfo_v3,
             (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
              const CUgraphNode **dependencies, const CUgraphEdgeData **edges, size_t *count),
             describe_capture(STREAM(stream), status, id, graph, dependencies, edges, count))
PTSZ_ENTRIES(cuStreamUpdateCaptureDependencies_v2,
             (CUstream stream, CUgraphNode *, const CUgraphEdgeData *, size_t, unsigned),
             require_capture(STREAM(stream)))

ENTRY cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(*mode, current);
  return CUDA_SUCCESS;
}
