package machine

// JumpThroughTable finds nothing, so a stub is probed itself.
func JumpThroughTable([]byte) (Pointer, bool) { return Pointer{}, false }
