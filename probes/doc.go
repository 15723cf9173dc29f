// Package probes attaches to running GPU jobs and records what they do as a capture, which package
// decode reads. It works on Linux only, and needs root.
//
// The job is never stopped or written to, and goes on at full speed however the caller ends.
package probes
