// How the driver's exported entries are defined. None of them may call another, or a tracer would
// see calls that the job did not make.
#pragma once

#include <cuda.h>

#define ENTRY extern "C" CUresult

// Defines an entry and its per-thread twin. `result` may use `null_stream`: what stream 0 means.
#define TWIN_ENTRIES(name, twin, parameters, result)                                               \
  ENTRY name parameters {                                                                          \
    const CUstream null_stream = CU_STREAM_LEGACY;                                                 \
    return result;                                                                                 \
  }                                                                                                \
  ENTRY twin parameters {                                                                          \
    const CUstream null_stream = CU_STREAM_PER_THREAD;                                             \
    return result;                                                                                 \
  }

#define PTSZ_ENTRIES(name, parameters, result) TWIN_ENTRIES(name, name##_ptsz, parameters, result)
#define PTDS_ENTRIES(name, parameters, result) TWIN_ENTRIES(name, name##_ptds, parameters, result)

// For use in `result`.
#define STREAM(handle) Stream::of((handle) ? (handle) : null_stream)
