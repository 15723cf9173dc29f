#include "runtime_calls.h"

Fields on_stream(const char *kind_name, cudaStream_t stream) {
  return kind(kind_name).handle("stream", stream);
}

Fields copying(const char *direction, size_t bytes, cudaStream_t stream) {
  return on_stream("copy", stream).add("direction", direction).add("bytes", bytes);
}

Fields allocating(const char *kind_name, const char *memory, size_t bytes) {
  return kind(kind_name).add("memory", memory).add("bytes", bytes);
}

cudaStream_t create_stream() {
  cudaStream_t stream;
  call_for({"stream", &stream}, RUNTIME(cudaStreamCreateWithFlags), kind("other"), &stream,
           cudaStreamNonBlocking);
  return stream;
}

void synchronize(cudaStream_t stream) {
  call(RUNTIME(cudaStreamSynchronize), on_stream("wait", stream), stream);
}

cudaEvent_t create_event() {
  cudaEvent_t event;
  call_for({"event", &event}, RUNTIME(cudaEventCreateWithFlags), kind("other"), &event,
           cudaEventDisableTiming);
  return event;
}

void destroy_event(cudaEvent_t event) {
  call(RUNTIME(cudaEventDestroy), kind("other").handle("event", event), event);
}

void record(cudaEvent_t event, cudaStream_t stream) {
  call(RUNTIME(cudaEventRecordWithFlags), on_stream("event_record", stream).handle("event", event),
       event, stream, cudaEventRecordDefault);
}

void make_wait(cudaStream_t stream, cudaEvent_t event) {
  call(RUNTIME(cudaStreamWaitEvent), on_stream("stream_wait", stream).handle("event", event),
       stream, event, cudaEventWaitDefault);
}

bool has_happened(cudaEvent_t event) {
  return call(RUNTIME(cudaEventQuery), kind("query").handle("event", event), event) == cudaSuccess;
}

void *allocate_device(size_t bytes) {
  void *address;
  call_for({"address", &address}, RUNTIME(cudaMalloc), allocating("alloc", "device", bytes),
           &address, bytes);
  return address;
}

void free_device(void *address, size_t bytes) {
  call(RUNTIME(cudaFree), allocating("free", "device", bytes).handle("address", address), address);
}

void *allocate_pinned(size_t bytes) {
  void *address;
  call_for({"address", &address}, RUNTIME(cudaHostAlloc), allocating("alloc", "host", bytes),
           &address, bytes, cudaHostAllocDefault);
  return address;
}

void copy_async(void *to, const void *from, size_t bytes, cudaMemcpyKind direction,
                cudaStream_t stream) {
  static constexpr const char *names[] = {"HtoH", "HtoD", "DtoH", "DtoD"};
  call(RUNTIME(cudaMemcpyAsync), copying(names[direction], bytes, stream), to, from, bytes,
       direction, stream);
}

void clear_async(void *address, size_t bytes, cudaStream_t stream) {
  call(RUNTIME(cudaMemsetAsync), on_stream("memset", stream).add("bytes", bytes), address, 0, bytes,
       stream);
}

cudaGraphExec_t capture_graph(cudaStream_t stream, const std::function<void()> &submit_work) {
  call(RUNTIME(cudaStreamBeginCapture), on_stream("capture_begin", stream), stream,
       cudaStreamCaptureModeGlobal);
  set_capturing(true);
  submit_work();
  set_capturing(false);
  cudaGraph_t graph;
  call_for({"graph", &graph}, RUNTIME(cudaStreamEndCapture), on_stream("capture_end", stream),
           stream, &graph);
  cudaGraphExec_t executable;
  call_for({"graph_exec", &executable}, RUNTIME(cudaGraphInstantiateWithFlags),
           kind("graph_instantiate").handle("graph", graph), &executable, graph, 0);
  call(RUNTIME(cudaGraphDestroy), kind("other").handle("graph", graph), graph);
  return executable;
}

void launch_graph(cudaGraphExec_t graph, cudaStream_t stream, bool per_thread) {
  call(RUNTIME(cudaGraphLaunch).per_thread(per_thread),
       on_stream("graph_launch", stream).handle("graph_exec", graph), graph, stream);
}

void destroy_graph(cudaGraphExec_t graph) {
  call(RUNTIME(cudaGraphExecDestroy), kind("other").handle("graph_exec", graph), graph);
}
