#include "driver_calls.h"

// In CUDA 13's headers, but not in 12's.
CUresult cuCtxSynchronize_v2(CUcontext);

namespace {

constexpr size_t copy_buffer_bytes = 1 << 20;

Kernel looked_up(const char *name, const char *naming, void *handle) {
  return {name, naming, {7, 5, 3}, {32, 4, 2}, 150, nullptr, static_cast<CUfunction>(handle)};
}

CUcontext current_context() {
  CUcontext context;
  call(DRIVER(cuCtxGetCurrent), kind("other"), &context);
  return context;
}

} // namespace

Kernel look_up_in_module(const char *name, const char *naming) {
  CUmodule module;
  CUfunction function;
  call(DRIVER(cuModuleLoadData), kind("other"), &module, "");
  call_for({"function", &function}, DRIVER(cuModuleGetFunction),
           kind("lookup").add("mangled", name), &function, module, name);
  return looked_up(name, naming, function);
}

std::pair<Kernel, Kernel> look_up_in_library(const char *name, const char *naming) {
  CUlibrary library;
  CUkernel kernel;
  CUfunction function;
  Fields fields = kind("lookup").add("mangled", name);
  call(DRIVER(cuLibraryLoadData), kind("other"), &library, "", nullptr, nullptr, 0, nullptr,
       nullptr, 0);
  call_for({"function", &kernel}, DRIVER(cuLibraryGetKernel), fields, &kernel, library, name);
  call_for({"function", &function}, DRIVER(cuKernelGetFunction), fields, &function, kernel);
  return {looked_up(name, naming, kernel), looked_up(name, naming, function)};
}

DriverCalls::DriverCalls(CUstream stream, bool per_thread)
    : stream_(stream), per_thread_(per_thread), host_(allocate_pinned(copy_buffer_bytes)),
      device_(reinterpret_cast<CUdeviceptr>(allocate_device(copy_buffer_bytes))),
      other_device_(reinterpret_cast<CUdeviceptr>(allocate_device(copy_buffer_bytes))) {}

// Not inlined or cloned, so that the caller in the log is the one that a tracer sees.
[[gnu::noipa]] void DriverCalls::launch_each_way(const Kernel &kernel) {
  Fields fields = kernel.launching(stream_)
                      .handle("function", kernel.function)
                      .add("caller", "DriverCalls::launch_each_way(Kernel const&)");
  Parameters parameters(kernel);
  dim3 grid = kernel.grid, block = kernel.block;
  CUlaunchConfig config{grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, stream_, nullptr, 0};
  call(twin(DRIVER(cuLaunchKernel)), fields, kernel.function, grid.x, grid.y, grid.z, block.x,
       block.y, block.z, 0, stream_, parameters.list, nullptr);
  call(twin(DRIVER(cuLaunchKernelEx)), fields, &config, kernel.function, parameters.list, nullptr);
  call(twin(DRIVER(cuLaunchCooperativeKernel)), fields, kernel.function, grid.x, grid.y, grid.z,
       block.x, block.y, block.z, 0, stream_, parameters.list);
}

void DriverCalls::launch_graph(CUgraphExec graph) {
  call(twin(DRIVER(cuGraphLaunch)), on_stream("graph_launch", stream_).handle("graph_exec", graph),
       graph, stream_);
}

template <class Sync, class Async, class... Arguments>
void DriverCalls::copy(Api<Sync> sync, Api<Async> async, const char *direction, size_t bytes,
                       Arguments... arguments) {
  call(twin(async), copying(direction, bytes, stream_), arguments..., stream_);
  call(twin(sync), copying(direction, bytes, nullptr), arguments...);
}

void DriverCalls::copy_each_way() {
  copy(DRIVER(cuMemcpyHtoD_v2), DRIVER(cuMemcpyHtoDAsync_v2), "HtoD", 1000, device_, host_, 1000);
  copy(DRIVER(cuMemcpyDtoH_v2), DRIVER(cuMemcpyDtoHAsync_v2), "DtoH", 2000, host_, device_, 2000);
  copy(DRIVER(cuMemcpyDtoD_v2), DRIVER(cuMemcpyDtoDAsync_v2), "DtoD", 3000, other_device_, device_,
       3000);
  copy(DRIVER(cuMemcpy), DRIVER(cuMemcpyAsync), "HtoD", 4000, device_,
       reinterpret_cast<CUdeviceptr>(host_), 4000);
  CUcontext context = current_context();
  copy(DRIVER(cuMemcpyPeer), DRIVER(cuMemcpyPeerAsync), "PtoP", 5000, other_device_, context,
       device_, context, 5000);

  CUDA_MEMCPY2D rectangle{};
  rectangle.srcMemoryType = CU_MEMORYTYPE_DEVICE;
  rectangle.srcDevice = device_;
  rectangle.dstMemoryType = CU_MEMORYTYPE_HOST;
  rectangle.dstHost = host_;
  rectangle.srcPitch = rectangle.dstPitch = 512;
  rectangle.WidthInBytes = 300;
  rectangle.Height = 20;
  copy(DRIVER(cuMemcpy2D_v2), DRIVER(cuMemcpy2DAsync_v2), "DtoH",
       rectangle.WidthInBytes * rectangle.Height, &rectangle);
}

void DriverCalls::allocate_each_way() {
  CUdeviceptr plain, managed, ordered;
  void *pinned;
  call_for({"address", &plain}, DRIVER(cuMemAlloc_v2), allocating("alloc", "device", 1 << 20),
           &plain, 1 << 20);
  call_for({"address", &managed}, DRIVER(cuMemAllocManaged),
           allocating("alloc", "managed", 2 << 20), &managed, 2 << 20, CU_MEM_ATTACH_GLOBAL);
  call_for({"address", &ordered}, twin(DRIVER(cuMemAllocAsync)),
           allocating("alloc", "device", 3 << 20).handle("stream", stream_), &ordered, 3 << 20,
           stream_);
  call_for({"address", &pinned}, DRIVER(cuMemHostAlloc), allocating("alloc", "host", 4 << 20),
           &pinned, 4 << 20, 0);

  call(DRIVER(cuMemFree_v2), allocating("free", "device", 1 << 20).add("address", plain), plain);
  call(DRIVER(cuMemFree_v2), allocating("free", "managed", 2 << 20).add("address", managed),
       managed);
  call(twin(DRIVER(cuMemFreeAsync)),
       allocating("free", "device", 3 << 20).add("address", ordered).handle("stream", stream_),
       ordered, stream_);
  call(DRIVER(cuMemFreeHost), allocating("free", "host", 4 << 20).handle("address", pinned),
       pinned);
}

void DriverCalls::wait_each_way() {
  auto query = [&] {
    call(twin(DRIVER(cuStreamQuery)), on_stream("query", stream_), stream_);
    call(DRIVER(cuEventQuery), kind("query").handle("event", event_), event_);
  };
  Fields recording = on_stream("event_record", stream_).handle("event", event_);
  call(twin(DRIVER(cuEventRecord)), recording, event_, stream_);
  query();
  call(twin(DRIVER(cuEventRecordWithFlags)), recording, event_, stream_, CU_EVENT_RECORD_DEFAULT);
  call(twin(DRIVER(cuStreamWaitEvent)),
       on_stream("stream_wait", other_stream_).handle("event", event_), other_stream_, event_,
       CU_EVENT_WAIT_DEFAULT);
  call(DRIVER(cuEventSynchronize), kind("wait").handle("event", event_), event_);
  call(twin(DRIVER(cuStreamSynchronize)), on_stream("wait", stream_), stream_);
  query();
  if (per_thread_)
    call(DRIVER(cuCtxSynchronize_v2), kind("wait"), current_context());
  else
    call(DRIVER(cuCtxSynchronize), kind("wait"));
}
