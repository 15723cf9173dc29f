package perfetto

// The parts of Perfetto's schema (protos/perfetto/trace) that are written. It has no Go module.
const (
	tracePacket = 1

	packetClockSnapshot   = 6
	packetTimestamp       = 8
	packetSequenceID      = 10
	packetTrackEvent      = 11
	packetInternedData    = 12
	packetSequenceFlags   = 13
	packetTrackDescriptor = 60

	snapshotClocks = 1
	clockID        = 1
	clockTimestamp = 2

	trackUUID            = 1
	trackName            = 2
	trackProcess         = 3
	trackThread          = 4
	trackParent          = 5
	trackCounter         = 8
	trackOrderRank       = 12
	trackProcessOrdering = 19

	processPID  = 1
	processName = 6
	threadPID   = 1
	threadTID   = 2
	threadName  = 5

	counterUnit     = 3
	counterUnitName = 6

	eventCategoryIID  = 3
	eventAnnotation   = 4
	eventType         = 9
	eventNameIID      = 10
	eventTrack        = 11
	eventName         = 23
	eventCounterFloat = 44
	eventFlow         = 47
	eventFlowEnd      = 48

	annotationNameIID   = 1
	annotationBool      = 2
	annotationUint      = 3
	annotationInt       = 4
	annotationDouble    = 5
	annotationString    = 6
	annotationStringIID = 17

	internedCategory        = 1
	internedEventName       = 2
	internedAnnotationName  = 3
	internedAnnotationValue = 29
	internedIID             = 1
	internedText            = 2
)

// Values of the schema's enumerations.
const (
	typeBegin   = 1
	typeEnd     = 2
	typeInstant = 3
	typeCounter = 4

	stateCleared = 1
	stateNeeded  = 2

	clockRealtime = 1
	clockBoottime = 6

	unitBytes            = 3
	explicitProcessOrder = 1
)
