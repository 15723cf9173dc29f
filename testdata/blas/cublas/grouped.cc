#include "../common/problem.h"
#include "library.h"

#include <vector>

namespace {

template <class Size> struct Groups {
  // With `alike`, all groups have the same operations.
  Groups(int count, bool alike) {
    for (int i = 0; i < count; i++) {
      Problem p(sizeof(Size) == 8);
      if (alike)
        p.op_a = 1, p.op_b = 0;
      op_a.push_back(operation(p.op_a)), op_b.push_back(operation(p.op_b));
      m.push_back(p.m), n.push_back(p.n), k.push_back(p.k), sizes.push_back(p.batch);
      leading.push_back(p.lda);
      text += (i == 0 ? alike ? " TN " : " " : " ") + p.shape(true);
    }
  }

  std::vector<cublasOperation_t> op_a, op_b;
  std::vector<Size> m, n, k, sizes, leading;
  std::string text;
};

} // namespace

#define GROUPED(name, Size, count, alike, text, ...)                                               \
  if (EXISTS(name)) {                                                                              \
    Groups<Size> g(count, alike);                                                                  \
    const Size *ld = g.leading.data();                                                             \
    log_product(#name, text,                                                                       \
                name(nullptr, g.op_a.data(), g.op_b.data(), g.m.data(), g.n.data(), g.k.data(),    \
                     nullptr, __VA_ARGS__));                                                       \
  }

#define GROUPS static_cast<int>(g.sizes.size()), g.sizes.data()
#define UNTYPED_GROUPS nullptr, ld, nullptr, ld, nullptr, nullptr, ld, GROUPS
#define TYPED_GROUPS                                                                               \
  nullptr, CUDA_R_16BF, ld, nullptr, CUDA_R_8U, ld, nullptr, nullptr, CUDA_R_32I, ld, GROUPS,      \
      CUBLAS_COMPUTE_32F

void grouped_products() {
  GROUPED(cublasSgemmGroupedBatched, int, 1, true, "float32" + g.text, UNTYPED_GROUPS)
  GROUPED(cublasSgemmGroupedBatched_64, int64_t, 2, false, "float32" + g.text, UNTYPED_GROUPS)
  GROUPED(cublasDgemmGroupedBatched, int, 5, false, "float64" + g.text, UNTYPED_GROUPS)
  GROUPED(cublasDgemmGroupedBatched_64, int64_t, 3, true, "float64" + g.text, UNTYPED_GROUPS)
  GROUPED(cublasGemmGroupedBatchedEx, int, 64, true, "bfloat16" + g.text, TYPED_GROUPS)
  GROUPED(cublasGemmGroupedBatchedEx_64, int64_t, 1024, true, "bfloat16" + g.text, TYPED_GROUPS)

  GROUPED(cublasGemmGroupedBatchedEx, int, 0, true, "bfloat16", TYPED_GROUPS)
  GROUPED(cublasGemmGroupedBatchedEx, int, 1025, true, "bfloat16", TYPED_GROUPS) // too many to read
}
