package blas

import "github.com/gtrace/gtrace/internal/event"

var typeNames = map[uint64]string{
	// cudaDataType, and hipDataType
	0: "float32", 1: "float64", 2: "float16", 3: "int8", 4: "complex64", 5: "complex128", 6: "complex32", 7: "complex_int8",
	8: "uint8", 10: "int32", 12: "uint32", 14: "bfloat16", 15: "complex_bfloat16",
	28: "float8e4m3", 29: "float8e5m2", 31: "float6e2m3", 32: "float6e3m2", 33: "float4e2m1",
	1000: "float8e4m3fnuz", 1001: "float8e5m2fnuz",
	// rocblas_datatype
	150: "float16", 151: "float32", 152: "float64", 153: "complex32", 154: "complex64", 155: "complex128",
	160: "int8", 161: "uint8", 162: "int32", 163: "uint32", 164: "complex_int8", 168: "bfloat16", 169: "complex_bfloat16",
}

func typeName(number event.Optional[uint64]) string {
	if number.OK {
		return typeNames[number.Value]
	}
	return ""
}

var transNames = [3][3]string{{"NN", "NT", "NC"}, {"TN", "TT", "TC"}, {"CN", "CT", "CC"}}

// transName takes the operations on A and B, which NVIDIA numbers from 0 and AMD from 111.
func transName(a, b uint64) string {
	const firstOfAMD = 111
	if a >= firstOfAMD {
		a, b = a-firstOfAMD, b-firstOfAMD
	}
	if a >= 3 || b >= 3 {
		return ""
	}
	return transNames[a][b]
}
