// PyTorch counts the nodes of a graph that it has captured, only to warn of one that has none. The
// simulator does not list nodes.
#include "../../sim/common/process.h"

#include <cuda_runtime_api.h>

cudaError_t cudaGraphGetNodes(cudaGraph_t, cudaGraphNode_t *nodes, size_t *count) {
  if (nodes)
    die("the simulated runtime cannot list a graph's nodes");
  *count = 1;
  return cudaSuccess;
}
