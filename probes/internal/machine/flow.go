package machine

// Code is a function, or a piece of one, and its address.
type Code struct {
	Start uint64
	Bytes []byte
}

// A Flow holds the addresses that some Code leads to and refers to.
type Flow struct {
	// Jumps are the places outside it to which it jumps.
	Jumps []uint64
	// Mentions are what it loads into registers.
	Mentions []uint64
}
