// Package gputest tests testdata/gpu without a GPU, and checks today's decoder against the captures
// that it has kept on real ones. docs/testing/gpu.md describes both.
package gputest
