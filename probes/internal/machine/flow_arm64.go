package machine

// MayMention finds nothing: an address takes several instructions on arm64, which are not followed.
func MayMention(Code, uint64) []uint64 { return nil }

// Follow reads nothing, for the same reason.
func Follow(Code) (Flow, bool) { return Flow{}, false }

// Exits finds nothing, since Follow accepts no code.
func Exits(uint64, []Code) []uint64 { return nil }
