// cuBLASLt. Shapes are read back from NVIDIA's descriptors with NVIDIA's own getters.
#include "../../sim/common/process.h"
#include "product.h"

#include <cublasLt.h>

namespace {

template <class Value, class Getter, class Object, class Attribute>
Value attribute_of(Getter get, Object object, Attribute attribute) {
  Value value;
  size_t written;
  if (get(object, attribute, &value, sizeof value, &written) != CUBLAS_STATUS_SUCCESS)
    die("cuBLASLt cannot read attribute " + std::to_string(attribute));
  return value;
}

template <class Value>
Value of_layout(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) {
  return attribute_of<Value>(cublasLtMatrixLayoutGetAttribute, layout, attribute);
}

cublasOperation_t operation_of(cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t side) {
  return attribute_of<cublasOperation_t>(cublasLtMatmulDescGetAttribute, matmul, side);
}

} // namespace

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *found) {
  results[0] = {};
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t matmul, const void *,
                              const void *, cublasLtMatrixLayout_t a, const void *,
                              cublasLtMatrixLayout_t, const void *, const void *,
                              cublasLtMatrixLayout_t, void *, cublasLtMatrixLayout_t d,
                              const cublasLtMatmulAlgo_t *, void *, size_t, cudaStream_t stream) {
  cublasOperation_t transpose_a = operation_of(matmul, CUBLASLT_MATMUL_DESC_TRANSA);
  auto inner_side =
      transpose_a == CUBLAS_OP_N ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS;
  return multiply(__func__, stream,
                  {.transpose_a = transpose_a,
                   .transpose_b = operation_of(matmul, CUBLASLT_MATMUL_DESC_TRANSB),
                   .m = of_layout<int64_t>(d, CUBLASLT_MATRIX_LAYOUT_ROWS),
                   .n = of_layout<int64_t>(d, CUBLASLT_MATRIX_LAYOUT_COLS),
                   .k = of_layout<int64_t>(a, inner_side),
                   .type = of_layout<cudaDataType>(a, CUBLASLT_MATRIX_LAYOUT_TYPE),
                   .batch = of_layout<int32_t>(d, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)});
}
