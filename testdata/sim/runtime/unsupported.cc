// Entries that PyTorch's libraries import, and so need in order to load, but that no job calls.
#include "../common/process.h"

// The label gives the function a name that NVIDIA's header declares with another type.
#define UNSUPPORTED(name)                                                                          \
  extern "C" void unsupported_##name() asm(#name);                                                 \
  extern "C" void unsupported_##name() { die("the simulated runtime lacks " #name); }

UNSUPPORTED(cudaDeviceGetDefaultMemPool)
UNSUPPORTED(cudaDeviceSetCacheConfig)
UNSUPPORTED(cudaGetSymbolAddress)
UNSUPPORTED(cudaGraphDebugDotPrint)
UNSUPPORTED(cudaGraphGetNodes)
UNSUPPORTED(cudaGraphInstantiate)
UNSUPPORTED(cudaGraphNodeGetDependencies)
UNSUPPORTED(cudaIpcGetEventHandle)
UNSUPPORTED(cudaIpcOpenEventHandle)
UNSUPPORTED(cudaMemPoolGetAttribute)
UNSUPPORTED(cudaMemPoolSetAccess)
UNSUPPORTED(cudaMemPoolTrimTo)
UNSUPPORTED(cudaMemcpy2D)
UNSUPPORTED(cudaMemcpy2DAsync)
UNSUPPORTED(cudaMemcpyFromSymbol)
UNSUPPORTED(cudaMemcpyPeerAsync)
UNSUPPORTED(cudaMemcpyToSymbol)
UNSUPPORTED(cudaProfilerStart)
UNSUPPORTED(cudaProfilerStop)
UNSUPPORTED(cudaStreamAddCallback)
UNSUPPORTED(cudaStreamCreate)
