package probe

const (
	argumentRegisters  = 8
	firstStackArgument = 0
)

// Caller is the address to which the call will return.
var Caller = inRegister(linkRegister)
