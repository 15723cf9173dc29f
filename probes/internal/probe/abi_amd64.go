package probe

const (
	argumentRegisters = 6
	// The return address comes first.
	firstStackArgument = 8
)

// Caller is the address to which the call will return.
var Caller = Stack.At(0, 8)
