// Package rocm runs AMD's own ROCr and HIP on an emulated driver with two GPUs, so that tests can
// trace them without a GPU and compare the result with the emulator's log.
//
// A [Job] is a process on the emulator. A [Machine] gives gtrace itself a /dev/kfd with the same GPUs.
package rocm
