package record

// Pointers lists the fields of a kind that mean something only in the job's address space, and
// that the recorder therefore has to look up while the job lives.
type Pointers struct {
	// Code fields may point into a file's code. Handles never do, but may have been looked up.
	Code, Handles []Field
	// Literal fields point to the string that a probe copies into the tail, if it can.
	Literal []Field
	// GPUCode fields point into a code object that ROCr has loaded.
	GPUCode []Field
}

var pointers = [...]Pointers{
	Launch:        {Code: []Field{LaunchCaller}, Handles: []Field{LaunchFunction}},
	RuntimeLaunch: {Code: []Field{LaunchFunction, LaunchCaller}},
	Collective:    {Code: []Field{CollectiveCaller}},
	Plan:          {Code: []Field{PlanKernel}},
	RangePush:     {Literal: []Field{RangeName}},
	RangeStart:    {Literal: []Field{RangeName}},
	Mark:          {Literal: []Field{RangeName}},
}

// Pointers returns the kind's fields that point into the job.
func (k Kind) Pointers() Pointers {
	if int(k) >= len(pointers) {
		return Pointers{}
	}
	return pointers[k]
}
