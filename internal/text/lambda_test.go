package text

import "testing"

func TestALambdaIsNamedAfterItsOperation(t *testing.T) {
	const (
		mse    = "__nv_hdl_wrapper_t<false, true, false, __nv_dl_tag<void (*)(at::Iterator&, c10::Scalar const&), &at::native::mse_kernel_cuda, 2u>, float (float)>"
		nested = "__nv_hdl_wrapper_t<false, __nv_dl_tag<void (*)(at::Iterator&, " + mse + " const&), &(at::native::gpu_kernel_impl<" + mse + " >), 1u>, void (int)>"
		hidden = "__nv_dl_wrapper_t<__nv_dl_tag<void (*)(int), &(at::(anonymous namespace)::threshold<c10::Half>), 9u> >"
		cut    = "k<__nv_hdl_wrapper_t<false, __nv_dl_tag<void (*)(), &at::mse"
	)
	for name, want := range map[string]string{
		"void k<4, " + mse + ", int>(" + mse + ")": "void k<4, mse_kernel_cuda#2, int>(mse_kernel_cuda#2)",
		"k<" + nested + ">":                        "k<mse_kernel_cuda#2>",
		"k<" + hidden + ">":                        "k<threshold#9>",
		cut:                                        cut,
		"k<__nv_bfloat16>":                         "k<__nv_bfloat16>",
	} {
		if got := WithoutWrappers(name); got != want {
			t.Errorf("%s\nis %s", name, got)
		}
	}
}
