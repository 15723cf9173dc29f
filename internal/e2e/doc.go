// Package e2e tests the shipped binary on NVIDIA's own libraries, against the logs of the job, the
// simulator and NCCL.
package e2e
