// Copies and memsets. Bytes move during the call; the stream then spends the time that they take.
#include "device_work.h"
#include "entry.h"
#include "memory.h"

#include <cstring>

namespace {

// NCCL's tables are far smaller. Anything larger is payload, which nobody reads.
constexpr size_t most_bytes_moved = 256 << 10;
constexpr size_t pcie_bytes_per_us = 20'000;
constexpr size_t device_bytes_per_us = 600'000;

struct Address {
  Address(CUdeviceptr address) : value(address) {}

  Address(const void *address) : value(reinterpret_cast<CUdeviceptr>(address)) {}

  char *bytes() const { return reinterpret_cast<char *>(value); }

  CUdeviceptr value;
};

struct Copy {
  Address to, from;
  size_t width;
  size_t rows = 1, to_pitch = 0, from_pitch = 0;
};

const char *side(int device) { return device == Activity::host ? "H" : "D"; }

Copy rectangle(const CUDA_MEMCPY2D *copy) {
  Address to = copy->dstMemoryType == CU_MEMORYTYPE_HOST ? Address(copy->dstHost) : copy->dstDevice;
  Address from =
      copy->srcMemoryType == CU_MEMORYTYPE_HOST ? Address(copy->srcHost) : copy->srcDevice;
  to.value += copy->dstY * copy->dstPitch + copy->dstXInBytes;
  from.value += copy->srcY * copy->srcPitch + copy->srcXInBytes;
  return {to, from, copy->WidthInBytes, copy->Height, copy->dstPitch, copy->srcPitch};
}

CUresult copy_async(Stream &stream, const Copy &copy) {
  size_t bytes = copy.width * copy.rows;
  if (bytes <= most_bytes_moved)
    for (size_t row = 0; row < copy.rows; row++)
      memmove(copy.to.bytes() + row * copy.to_pitch, copy.from.bytes() + row * copy.from_pitch,
              copy.width);

  Activity activity{.kind = Activity::Kind::copy,
                    .bytes = bytes,
                    .from = device_holding(copy.from.value),
                    .to = device_holding(copy.to.value)};
  std::string direction = std::string(side(activity.from)) + "to" + side(activity.to);
  if (direction == "DtoD" && activity.from != activity.to)
    direction = "PtoP";
  size_t microseconds = bytes / (direction == "DtoD" ? device_bytes_per_us : pcie_bytes_per_us);
  stream.submit(device_work(
      activity, Fields().add("kind", "copy").add("direction", direction).add("bytes", bytes),
      [=](Fields &) { sleep_us(microseconds); }));
  return CUDA_SUCCESS;
}

CUresult copy_and_wait(CUstream null_stream, const Copy &copy) {
  Stream &stream = Stream::of(null_stream);
  CUresult result = copy_async(stream, copy);
  stream.end().wait();
  return result;
}

CUresult fill(Stream &stream, Address address, unsigned char value, size_t bytes) {
  if (bytes <= most_bytes_moved)
    memset(address.bytes(), value, bytes);
  Activity activity{.kind = Activity::Kind::memset,
                    .bytes = bytes,
                    .to = device_holding(address.value),
                    .value = value};
  stream.submit(device_work(activity, Fields().add("kind", "memset").add("bytes", bytes),
                            [=](Fields &) { sleep_us(bytes / device_bytes_per_us); }));
  return CUDA_SUCCESS;
}

} // namespace

#define COPY_ENTRIES(name, async_name, To, From)                                                   \
  PTDS_ENTRIES(name, (To to, From from, size_t bytes),                                             \
               copy_and_wait(null_stream, {to, from, bytes}))                                      \
  PTSZ_ENTRIES(async_name, (To to, From from, size_t bytes, CUstream stream),                      \
               copy_async(STREAM(stream), {to, from, bytes}))

COPY_ENTRIES(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr)
COPY_ENTRIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *)
COPY_ENTRIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr)
COPY_ENTRIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr)

PTDS_ENTRIES(cuMemcpyPeer, (CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes),
             copy_and_wait(null_stream, {to, from, bytes}))
PTSZ_ENTRIES(cuMemcpyPeerAsync,
             (CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
              CUstream stream),
             copy_async(STREAM(stream), {to, from, bytes}))

PTDS_ENTRIES(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *copy),
             copy_and_wait(null_stream, rectangle(copy)))
PTSZ_ENTRIES(cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy, CUstream stream),
             copy_async(STREAM(stream), rectangle(copy)))

// Unlike a copy, a memset with no stream does not make the host wait.
PTDS_ENTRIES(cuMemsetD8_v2, (CUdeviceptr address, unsigned char value, size_t bytes),
             fill(Stream::of(null_stream), address, value, bytes))
PTSZ_ENTRIES(cuMemsetD8Async,
             (CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream),
             fill(STREAM(stream), address, value, bytes))
