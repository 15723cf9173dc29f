// How the driver's exported entries are defined. None of them may call another, or a tracer would
// see calls that the job did not make.
#pragma once

#include "api_scope.h"

#include <cuda.h>
#include <cupti_driver_cbid.h>

#define ENTRY extern "C" CUresult

#define STREAM_ENTRY(name, default_stream, parameters, result)                                     \
  ENTRY name parameters {                                                                          \
    const CUstream null_stream = default_stream;                                                   \
    ApiScope scope(CUPTI_DRIVER_TRACE_CBID_##name, #name);                                         \
    return scope.leave(result);                                                                    \
  }

// Defines an entry and its per-thread twin. `result` may use `null_stream`: what stream 0 means.
#define TWIN_ENTRIES(name, twin, parameters, result)                                               \
  STREAM_ENTRY(name, CU_STREAM_LEGACY, parameters, (result))                                       \
  STREAM_ENTRY(twin, CU_STREAM_PER_THREAD, parameters, (result))

#define PTSZ_ENTRIES(name, parameters, result) TWIN_ENTRIES(name, name##_ptsz, parameters, result)
#define PTDS_ENTRIES(name, parameters, result) TWIN_ENTRIES(name, name##_ptds, parameters, result)

// For use in `result`.
#define STREAM(handle) Stream::of((handle) ? (handle) : null_stream)
