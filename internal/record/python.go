package record

// The kinds of Python's host stalls.
const (
	// GCStart is a call to the garbage collector, and GCEnd its way out.
	GCStart Kind = 288
	GCEnd   Kind = 289
	// LoaderEnter says that a thread was found inside a DataLoader. Its tail is the stack from the
	// DataLoader's caller outwards, with a zero byte between frames.
	LoaderEnter Kind = 290
	// LoaderLeave says that it no longer is.
	LoaderLeave Kind = 291
	// LoaderLost counts the stretches in a DataLoader that there was no room to record.
	LoaderLost Kind = 292
)

// Generations is the number of the collector's generations.
const Generations = 3

// The fields of GCStart and GCEnd records. They begin with the interpreter's running totals.
const (
	// These three are generation 0's. The others follow, GCStride apart.
	GCCollections Field = iota
	GCCollected
	GCUncollectable
	GCStride
)

// The fields after the totals.
const (
	// GCGeneration is the one that was asked for, or -1 if the collector is to choose.
	GCGeneration Field = Generations*GCStride + iota
	// GCBusy is there where the collector is called even while it runs, and is then not 0.
	GCBusy
	// GCStarted is the time of a GCEnd's GCStart.
	GCStarted
)

// The fields of the DataLoader's records.
const (
	LoaderThread Field = iota
	// LoaderTime is halfway between the look that showed the change and the one before it.
	LoaderTime
	// LoaderCount belongs to a LoaderLost, whose LoaderTime is when the first of them began.
	LoaderCount
)
