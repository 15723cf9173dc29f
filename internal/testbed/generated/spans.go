package generated

// A Span is when a kernel ran, in nanoseconds from the job's start.
type Span struct{ Start, End int64 }

// WriteSpans puts node0.gtrace into a folder. It has one rank, whose kernels run on one stream at
// these times by CUPTI's records. All are launched in the first microseconds.
func WriteSpans(folder string, spans []Span) error {
	h, err := newHost(folder, 0, Clock{})
	if err != nil {
		return err
	}
	r := h.add(0, 1, true)
	for i, s := range spans {
		r.kernel(bootedFor+int64(i), bootedFor+s.Start, bootedFor+s.End)
	}
	return h.close()
}
