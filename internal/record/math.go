package record

// The kinds of the libraries for matrix products and attention. Types and transposes keep their
// library's own numbers, which do not overlap between NVIDIA's enums and rocBLAS's.
const (
	// GEMM is a product whose shape is in its arguments.
	GEMM Kind = 320
	// Matmul is a product whose shape is in descriptors, as cuBLASLt and hipBLASLt take it.
	Matmul Kind = 321
	// GroupedGEMM is followed by a GEMMGroup for each of its groups, up to MaxGroups.
	GroupedGEMM Kind = 322
	GEMMGroup   Kind = 323
	// Attention is a pass of FlashAttention 2 that is about to launch its kernels. It has no Return.
	Attention Kind = 324
)

// MathCaller is the first field of every kind above but GEMMGroup.
const MathCaller Field = 0

// The fields of GEMM records. A GroupedGEMM has the first two.
const (
	// GEMMIntSize is the size in bytes of the function's dimensions and counts, which are signed.
	GEMMIntSize Field = MathCaller + 1 + iota
	GEMMType
	GEMMTransA
	GEMMTransB
	GEMMM
	GEMMN
	GEMMK
	GEMMBatch
	GEMMLeadingA
	GEMMLeadingB
	GEMMLeadingC
	GEMMStrideA
	GEMMStrideB
	GEMMStrideC
	GEMMAlgorithm
)

// A GEMMGroup has the fields of a GEMM from GEMMTransA to GEMMBatch. It shares these with its GroupedGEMM.
const (
	// GroupsLeft counts the groups that follow the record.
	GroupsLeft Field = GEMMBatch + 1 + iota
	// GroupCursors is the first of six places in the caller's arrays, which only the probe needs.
	GroupCursors
)

// MaxGroups is the length of the longest list that a probe walks.
const MaxGroups = 1024

// The fields of Matmul records. D is the result.
const (
	// MatmulTrans has A's operation in its lower half, and B's in the upper.
	MatmulTrans Field = MathCaller + 1 + iota
	MatmulType
	MatmulBatch
	MatmulRowsA
	MatmulRowsB
	MatmulRowsD
	MatmulColumnsA
	MatmulColumnsB
	MatmulLeadingA
	MatmulLeadingB
	MatmulLeadingD
	MatmulStrideA
	MatmulStrideB
	MatmulStrideD
	MatmulAlgorithm
)

// The fields of Attention records.
const (
	// AttentionPass, AttentionType and AttentionMaxHeadSize come from the function's name.
	AttentionPass Field = MathCaller + 1 + iota
	AttentionType
	AttentionMaxHeadSize
	AttentionBatch
	AttentionQueryLength
	AttentionKeyLength
	AttentionHeads
	AttentionHeadSize
	// AttentionOffsets is not 0 if the queries have lengths of their own.
	AttentionOffsets
	// These four follow from those above, and so show whether the right places were read.
	AttentionKeyHeads
	AttentionHeadsPerKeyHead
	AttentionRoundedQueryLength
	AttentionRoundedKeyLength
	// Any of the rest is not 0 if the keys have lengths of their own, as they do in a cache.
	AttentionKeyOffsets
	AttentionKeyLimits
	AttentionMoreKeyLimits
)

// The values of AttentionPass.
const (
	PassForward = iota
	// PassSplitForward may share the keys out among blocks, and then combine their results.
	PassSplitForward
	PassBackward
)

// The values of cudaDataType that a function's name can stand for.
const (
	TypeFloat32    = 0
	TypeFloat64    = 1
	TypeFloat16    = 2
	TypeComplex64  = 4
	TypeComplex128 = 5
	TypeBFloat16   = 14
)
