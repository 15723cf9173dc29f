#include "handle.h"

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t, void *, size_t) {
  return CUBLAS_STATUS_SUCCESS;
}

#define PROPERTY(name, member)                                                                     \
  cublasStatus_t cublasSet##name(cublasHandle_t handle, decltype(cublasContext::member) value) {   \
    handle->member = value;                                                                        \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }                                                                                                \
  cublasStatus_t cublasGet##name(cublasHandle_t handle, decltype(cublasContext::member) *value) {  \
    *value = handle->member;                                                                       \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }

PROPERTY(Stream_v2, stream)
PROPERTY(MathMode, math_mode)
PROPERTY(PointerMode_v2, pointer_mode)
