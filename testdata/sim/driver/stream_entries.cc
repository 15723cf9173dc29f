#include "entry.h"
#include "stream.h"

namespace {

CUresult synchronize_stream(Stream &stream) {
  if (stream.capture())
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  stream.end().wait();
  return CUDA_SUCCESS;
}

CUresult query_stream(Stream &stream) {
  if (stream.capture())
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return stream.end().reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult identify_stream(Stream &stream, unsigned long long *id) {
  *id = reinterpret_cast<uintptr_t>(&stream);
  return CUDA_SUCCESS;
}

CUresult launch_host_function(Stream &stream, CUhostFn function, void *data) {
  stream.submit(host_call(function, data));
  return CUDA_SUCCESS;
}

} // namespace

ENTRY cuStreamCreate(CUstream *stream, unsigned flags) {
  *stream = Stream::create(!(flags & CU_STREAM_NON_BLOCKING)).handle();
  return CUDA_SUCCESS;
}

// Streams do not compete, so a priority changes nothing.
ENTRY cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int) {
  *stream = Stream::create(!(flags & CU_STREAM_NON_BLOCKING)).handle();
  return CUDA_SUCCESS;
}

ENTRY cuStreamGetPriority(CUstream, int *priority) {
  *priority = 0;
  return CUDA_SUCCESS;
}

ENTRY cuStreamDestroy_v2(CUstream stream) {
  Stream::of(stream).destroy();
  return CUDA_SUCCESS;
}

PTSZ_ENTRIES(cuStreamSynchronize, (CUstream stream), synchronize_stream(STREAM(stream)))
PTSZ_ENTRIES(cuStreamQuery, (CUstream stream), query_stream(STREAM(stream)))
PTSZ_ENTRIES(cuStreamGetId, (CUstream stream, unsigned long long *id),
             identify_stream(STREAM(stream), id))
PTSZ_ENTRIES(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data),
             launch_host_function(STREAM(stream), function, data))

ENTRY cuCtxSynchronize() {
  Stream::synchronize_all();
  return CUDA_SUCCESS;
}

ENTRY cuCtxSynchronize_v2(CUcontext) {
  Stream::synchronize_all();
  return CUDA_SUCCESS;
}
