package record

// The kinds of NVTX and roctx. The tail of a record that opens a range or sets a mark is its name.
const (
	// RangePush opens a range that nests on its thread.
	RangePush Kind = 96
	// RangePop closes the innermost such range.
	RangePop Kind = 97
	// RangeStart has opened a range that any thread may close.
	RangeStart Kind = 98
	// RangeEnd closes such a range.
	RangeEnd Kind = 99
	// Mark names a moment.
	Mark Kind = 100
)

// The fields of NVTX records.
const (
	RangeDomain Field = iota
	// RangeNameType is an nvtxMessageType_t. The tail is the name only if it is RangeNameIsText.
	RangeNameType
	RangeName
	RangeID
)

// RangeNameIsText is NVTX_MESSAGE_TYPE_ASCII.
const RangeNameIsText = 1

// The values of RangeDomain for the two libraries that provide roctx, each of which nests and
// numbers its own ranges. NVTX's domains are pointers.
const (
	DomainROCTx    = 1
	DomainROCTxSDK = 2
)
