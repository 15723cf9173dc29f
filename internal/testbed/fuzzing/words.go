package fuzzing

import "encoding/binary"

// Words returns zeros, with these 64-bit words at their offsets.
func Words(size int, words map[int]uint64) []byte {
	image := make([]byte, size)
	for offset, word := range words {
		binary.LittleEndian.PutUint64(image[offset:], word)
	}
	return image
}
