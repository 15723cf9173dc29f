// cuBLASLt, whose own functions fill in the descriptors.
#include "../common/problem.h"
#include "library.h"

#include <stdlib.h>

namespace {

void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    printf("cuBLASLt returned %d\n", status), exit(1);
}

template <class Value>
void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, Value value) {
  require(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value));
}

void set(cublasLtMatmulDesc_t matmul, cublasLtMatmulDescAttributes_t attribute, int32_t value) {
  require(cublasLtMatmulDescSetAttribute(matmul, attribute, &value, sizeof value));
}

struct Described {
  Described(const Problem &p, cudaDataType type, bool batched) {
    auto layout = [&](cudaDataType type, int op, int64_t rows, int64_t columns, int64_t leading,
                      int64_t stride) {
      cublasLtMatrixLayout_t made;
      require(cublasLtMatrixLayoutCreate(&made, type, op ? columns : rows, op ? rows : columns,
                                         leading));
      if (batched) {
        set<int32_t>(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, p.batch);
        set(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride);
      }
      return made;
    };
    a = layout(type, p.op_a, p.m, p.k, p.lda, p.stride_a);
    b = layout(CUDA_R_16F, p.op_b, p.k, p.n, p.ldb, p.stride_b);
    d = layout(CUDA_R_32F, 0, p.m, p.n, p.ldc, p.stride_c);
    require(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    set(matmul, CUBLASLT_MATMUL_DESC_TRANSA, p.op_a);
    set(matmul, CUBLASLT_MATMUL_DESC_TRANSB, p.op_b);
  }

  ~Described() {
    for (auto layout : {a, b, d})
      cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulDescDestroy(matmul);
  }

  void multiply(const std::string &text, const cublasLtMatmulAlgo_t *algorithm = nullptr) const {
    // CUDA 12 reads the handle before it finds that there is no GPU.
    alignas(256) static char zeros[1 << 16];
    auto handle = reinterpret_cast<cublasLtHandle_t>(zeros);
    log_product("cublasLtMatmul", text,
                cublasLtMatmul(handle, matmul, zeros, zeros, a, zeros, b, zeros, zeros, d, zeros, d,
                               algorithm, nullptr, 0, nullptr));
  }

  cublasLtMatmulDesc_t matmul;
  cublasLtMatrixLayout_t a, b, d;
};

const Problem early_problem;
const Described *early;

// An algorithm cannot be made without a GPU, but the library's getter says what any bytes mean.
void with_algorithm() {
  cublasLtMatmulAlgo_t algorithm;
  for (size_t i = 0; i < sizeof algorithm; i++)
    reinterpret_cast<char *>(&algorithm)[i] = i + 1;
  Problem p;
  size_t written;
  require(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_ID, &p.algorithm,
                                               sizeof p.algorithm, &written));
  Described(p, CUDA_R_16F, false).multiply(p.text("float16", false) + p.choice(), &algorithm);
}

void changed_after_use() {
  Problem p;
  Described product(p, CUDA_R_8F_E4M3, false);
  product.multiply(p.text("float8e4m3", false));

  set<uint32_t>(product.a, CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_R_8F_E5M2);
  set<int32_t>(product.a, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
  set(product.b, CUBLASLT_MATRIX_LAYOUT_LD, p.ldb += 1000);
  product.multiply(p.text("float8e5m2", false));

  set<uint64_t>(product.d, CUBLASLT_MATRIX_LAYOUT_ROWS, p.m + 1);
  product.multiply(""); // the descriptors no longer agree
}

} // namespace

void describe_early() { early = new Described(early_problem, CUDA_R_16BF, true); }

void described_products() {
  early->multiply(early_problem.text("bfloat16", true) + early_problem.strides());
  for (int operations = 0; operations < 9; operations++) {
    Problem p;
    bool batched = operations % 2;
    Described(p, CUDA_R_32F, batched)
        .multiply(p.text("float32", batched) + (batched ? p.strides() : ""));
  }
  with_algorithm();
  changed_after_use();
}
