// A code object with the kernels NAME_gemm and NAME_softmax, where -DNAME gives the name. Those
// with names of one length have the same layout.
#include "../common/hip_api.h"
#include "../common/work.h"

#define JOIN(first, second) first##second
#define KERNEL(name, suffix) extern "C" __global__ void JOIN(name, suffix)(Work, float *data)

KERNEL(NAME, _gemm) { data[0] *= data[1]; }

KERNEL(NAME, _softmax) { data[0] /= data[1]; }
