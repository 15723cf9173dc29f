// A stand-in for hipBLASLt, which launches one kernel for a product.
#include "libraries.h"
#include "rocm/common/work.h"

__global__ void Cijk_described(Work) {}

int hipblasLtMatrixLayoutCreate(MatrixLayout **layout, int type, uint64_t rows, uint64_t columns,
                                int64_t leading) {
  *layout = new MatrixLayout{rows, columns, leading, type, 1, 0};
  return 0;
}

int hipblasLtMatmul(void *, const MatmulDescriptor *, const void *, const void *,
                    const MatrixLayout *, const void *, const MatrixLayout *, const void *,
                    const void *, const MatrixLayout *, void *, const MatrixLayout *,
                    const MatmulAlgorithm *, void *, size_t, hipStream_t stream) {
  Cijk_described<<<1, 64, 0, stream>>>(work_of(300));
  return hipGetLastError();
}
