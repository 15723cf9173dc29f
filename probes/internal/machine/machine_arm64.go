package machine

// Breakpoint is what a uprobe puts in place of an instruction: brk #5.
var Breakpoint = []byte{0xa0, 0x00, 0x20, 0xd4}

// Place returns the entry. On arm64 a function's first instructions are rarely emulated.
func Place([]byte, bool) Site { return Site{Stepped: true} }

// Loads finds nothing: a large offset takes several instructions on arm64, which are not followed.
// A stripped library therefore gives no layout there.
func Loads([]byte) []Load { return nil }

// StoredConstant finds nothing, for the same reason.
func StoredConstant([]byte) (int, bool) { return 0, false }
