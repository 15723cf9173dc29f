// Streams and events.
#include "entry.h"

ENTRY(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags)) {
  return DRIVER(cuStreamCreate)(stream, flags);
}

ENTRY(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority)) {
  return DRIVER(cuStreamCreateWithPriority)(stream, flags, priority);
}

ENTRY(cudaStreamGetPriority, (cudaStream_t stream, int *priority)) {
  return DRIVER(cuStreamGetPriority)(stream, priority);
}

ENTRY(cudaStreamDestroy, (cudaStream_t stream)) { return DRIVER(cuStreamDestroy)(stream); }

ENTRY(cudaStreamSynchronize, (cudaStream_t stream)) { return DRIVER(cuStreamSynchronize)(stream); }

ENTRY(cudaStreamQuery, (cudaStream_t stream)) { return DRIVER(cuStreamQuery)(stream); }

ENTRY(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id)) {
  return DRIVER(cuStreamGetId)(stream, id);
}

ENTRY(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags)) {
  return DRIVER(cuStreamWaitEvent)(stream, event, flags);
}

ENTRY(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data)) {
  return DRIVER(cuLaunchHostFunc)(stream, function, data);
}

ENTRY(cudaEventCreate, (cudaEvent_t * event)) {
  return DRIVER(cuEventCreate)(event, CU_EVENT_DEFAULT);
}

ENTRY(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags)) {
  return DRIVER(cuEventCreate)(event, flags);
}

ENTRY(cudaEventDestroy, (cudaEvent_t event)) { return DRIVER(cuEventDestroy)(event); }

ENTRY(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream)) {
  return DRIVER(cuEventRecord)(event, stream);
}

ENTRY(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags)) {
  return DRIVER(cuEventRecordWithFlags)(event, stream, flags);
}

ENTRY(cudaEventQuery, (cudaEvent_t event)) { return DRIVER(cuEventQuery)(event); }

ENTRY(cudaEventSynchronize, (cudaEvent_t event)) { return DRIVER(cuEventSynchronize)(event); }

ENTRY(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end)) {
  return DRIVER_AS("cuEventElapsedTime", cuEventElapsedTime_v2, 0)(milliseconds, start, end);
}
