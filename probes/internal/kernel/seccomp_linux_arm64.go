package kernel

// SeccompSeesReturnProbes reports false: on arm64 a return probe makes no system call.
func SeccompSeesReturnProbes() bool { return false }
