// Host stubs with names like those of PyTorch's kernels. Only their addresses and symbols matter.
#pragma once

#define HOST_STUB [[gnu::noipa, gnu::visibility("default")]] void

#pragma GCC visibility push(default)

namespace c10 {
struct BFloat16;
}

namespace cutlass {
struct cutlass_80_tensorop_bf16_s16816gemm_256x128_64x3_tn_align8;
struct cutlass_80_tensorop_bf16_s16816gemm_128x256_64x3_nt_align8;

template <class Gemm> HOST_STUB Kernel2(Gemm *) {}
} // namespace cutlass

namespace flash {
template <int head_size, int rows, int columns, class Element> struct Traits;

template <class Traits, bool causal> HOST_STUB flash_fwd_kernel(Traits *) {}

template <class Traits, bool causal> HOST_STUB flash_bwd_kernel(Traits *) {}
} // namespace flash

namespace at::native {
template <class Element> struct GeluFunctor;
template <class Element> struct GeluBackwardFunctor;
template <class Element> struct CUDAFunctor_add;
template <class Element, int depth> struct FusedAdamMathFunctor;

template <class Element, class Index> HOST_STUB embedding_kernel(Element *, const Index *, int) {}

template <class Element, class Sum>
HOST_STUB vectorized_layer_norm_kernel(int, Sum, const Element *, Element *) {}

template <class Element, class Sum>
HOST_STUB layer_norm_grad_input_kernel(const Element *, const Sum *, Element *) {}

template <int width, class Functor> HOST_STUB vectorized_elementwise_kernel(int, Functor *) {}

template <int width, class Element>
HOST_STUB cunn_SoftMaxForward(Element *, const Element *, int) {}

template <class Functor> HOST_STUB multi_tensor_apply_kernel(Functor *, double) {}
} // namespace at::native

#pragma GCC visibility pop
