//go:build linux

package smi

import (
	"os"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/internal/smi"
	"github.com/gtrace/gtrace/probes/internal/kernel"
	"github.com/gtrace/gtrace/probes/internal/kfd"
)

// The sizes that the driver's buffer has had. No call says which it is.
const (
	oldCapacity = 1024
	newCapacity = 8192
)

// A stream is what the router knows of one GPU's lines.
type stream struct {
	kfd.GPU
	splitter smi.Splitter
	parser   smi.Stream
	// capacity is the least size of the driver's buffer that explains all reads so far.
	capacity int
	// read and readBefore are the times of the last two reads.
	read, readBefore int64
}

func newStream(gpu kfd.GPU) *stream {
	return &stream{
		GPU: gpu, splitter: smi.Splitter{Ends: "\n"}, capacity: oldCapacity, read: kernel.Now(),
		parser: smi.Stream{PageSize: uint64(os.Getpagesize()), IsGPU: func(id uint32) bool { return id == gpu.ID }},
	}
}

// wasFull reports whether a buffer that held so many bytes may have turned a line away.
func (s *stream) wasFull(held int) bool {
	for s.capacity < held {
		s.capacity = max(2*s.capacity, newCapacity)
	}
	return s.capacity-held < smi.MaxLine
}

// fields returns those that every record about this stream has.
func (s *stream) fields() record.Fields {
	return record.Fields{record.SMIGPU: uint64(s.Address), record.SMIGPUID: uint64(s.ID), record.SMIRead: uint64(s.read)}
}
