// Package pytorch runs Python scripts under torchrun, on unmodified PyTorch and NCCL and the
// simulated CUDA driver. docs/testing/pytorch.md says what is real and what is not.
package pytorch
