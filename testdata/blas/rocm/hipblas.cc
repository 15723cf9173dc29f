// A stand-in for hipBLAS, which passes everything on to rocBLAS.
#include "libraries.h"

int hipblasSgemm(PLAIN(int)) {
  return rocblas_sgemm(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
