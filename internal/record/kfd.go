package record

// The kinds of the event stream of AMD's driver. Those that concern no one process have handle 0.
const (
	// SMILine has a line of the stream as its tail, without the newline.
	SMILine Kind = 224
	// SMILoss says that lines are missing, or may be.
	SMILoss Kind = 225
	// SMIBreak tells a process of an SMILoss that concerns all who use a GPU.
	SMIBreak Kind = 226
)

// The fields of all three.
const (
	// SMISequence counts a handle's records of these kinds.
	SMISequence Field = iota
	// SMIGPU is the PCI of the GPU whose stream it is, and SMIGPUID KFD's id for it. A loss that
	// has neither concerns all GPUs.
	SMIGPU
	SMIGPUID
	// SMIRead is when gtrace read the line, or learnt of the loss.
	SMIRead
	// SMIPageSize is the unit of a line's addresses and sizes.
	SMIPageSize
	// SMICause is one of the causes below.
	SMICause
	// SMICount is how many lines were lost, where that is known.
	SMICount
	// SMISince is when the loss may have begun.
	SMISince
)

// The causes of an SMILoss.
const (
	// SMIDropped is a loss that the driver has reported.
	SMIDropped = iota + 1
	// SMIFull says that the driver's buffer had no room for a long line.
	SMIFull
	// SMIRefused says that the capture could not be written fast enough.
	SMIRefused
	// SMIAmbiguous counts lines that were left out since they may be another process's.
	SMIAmbiguous
	// SMIUnreadable counts lines that were left out since they do not say whose they are.
	SMIUnreadable
)
