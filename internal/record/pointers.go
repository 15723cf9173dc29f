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
	// Stack says that the record comes with the stack of its caller. The first of its Code fields, if
	// it has any, is then where the call returns to.
	Stack bool
}

var pointers = [...]Pointers{
	Launch:        {Code: []Field{LaunchCaller}, Handles: []Field{LaunchFunction}, Stack: true},
	RuntimeLaunch: {Code: []Field{LaunchFunction, LaunchCaller}},
	Collective:    {Code: []Field{CollectiveCaller}, Stack: true},
	GroupStart:    {Code: []Field{GroupCaller}},
	CalledFrom:    {Code: []Field{CallerAddress}},
	Plan:          {Code: []Field{PlanKernel}},
	HIPLaunch:     {Code: []Field{LaunchCaller}, Stack: true},
	RangePush:     {Literal: []Field{RangeName}},
	RangeStart:    {Literal: []Field{RangeName}},
	Mark:          {Literal: []Field{RangeName}},

	Copy:           {Code: []Field{CopyCaller}, Stack: true},
	Alloc:          {Stack: true},
	Free:           {Stack: true},
	Sync:           {Code: []Field{HandleCaller}, Stack: true},
	GraphLaunch:    {Code: []Field{HandleCaller}, Stack: true},
	CommCreate:     {Stack: true},
	HIPWait:        {Code: []Field{ScopeCaller}, Stack: true},
	HIPEnqueue:     {Code: []Field{ScopeCaller}, Stack: true},
	HIPGraphLaunch: {Code: []Field{ScopeCaller}, Stack: true},
	PoolAlloc:      {Stack: true},
	PoolFree:       {Stack: true},
	GCStart:        {Stack: true},

	GEMM:        {Code: []Field{MathCaller}, Stack: true},
	Matmul:      {Code: []Field{MathCaller}, Stack: true},
	GroupedGEMM: {Code: []Field{MathCaller}, Stack: true},
	Attention:   {Code: []Field{MathCaller}, Stack: true},

	AgentMemset: {Stack: true},
	AgentWork:   {Handles: []Field{WorkName}},

	TracerActivity:   {GPUCode: []Field{SamplePC}},
	CallbackActivity: {GPUCode: []Field{SamplePC}},
	ProfilerActivity: {GPUCode: []Field{SamplePC}},
}

// Pointers returns the kind's fields that point into the job.
func (k Kind) Pointers() Pointers {
	if int(k) >= len(pointers) {
		return Pointers{}
	}
	return pointers[k]
}

// Pointers returns the record's fields that point into the job. It spares the look-ups that its kind
// alone would ask for: where a sample has its address, a profiler's other records have a time.
func (r Record) Pointers() Pointers {
	if r.Kind().Library() == OfProfiler && !r.IsSample() {
		return Pointers{}
	}
	return r.Kind().Pointers()
}
