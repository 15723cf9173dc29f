// Package testbed runs NVIDIA's own libnccl on a simulated CUDA driver, so that tests can trace a
// real library without a GPU and compare the result with the job's own log.
//
// It installs and builds what it needs on first use, and keeps that under $GTRACE_CACHE, or else
// in the user's cache folder. Several test processes may use it at once.
package testbed
