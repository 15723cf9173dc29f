package machine

// StoredArgument finds nothing: a global's address takes several instructions on arm64, which are
// not followed.
func StoredArgument([]byte) (Pointer, bool) { return Pointer{}, false }

// StoredAddresses finds nothing, for the same reason.
func StoredAddresses([]byte) map[int64]int64 { return nil }

// Callees finds nothing, since it serves only to look for stored addresses.
func Callees([]byte) []int64 { return nil }
