package machine

import "testing"

func FuzzCode(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x8b\x87\x98\x13\x00\x00\x89\x06\x85\xc0\x74\x05\xe8\x00\x01\x00\x00\x5d\xc3"))
	f.Add([]byte("\x48\x8d\x05\x10\x00\x00\x00\x48\x89\x47\x08\x48\x89\x3d\x20\x00\x00\x00\xc7\x07\xb3\x58\x00\x00\xff\xe0"))
	f.Add([]byte("\x48\x8b\x05\x10\x00\x00\x00\xff\x60\x18\xc5\xf8\x77\x62\xf1\x7c\x48\x10\x07\xeb\xf0"))
	f.Fuzz(func(t *testing.T, bytes []byte) {
		Loads(bytes)
		StoredConstant(bytes)
		StoredArgument(bytes)
		StoredAddresses(bytes)
		Callees(bytes)
		JumpThroughTable(bytes)
		code := Code{Start: 0x1000, Bytes: bytes}
		MayMention(code, 0x1017)
		if _, ok := Follow(code); !ok {
			return
		}
		for _, exit := range Exits(code.Start, []Code{code}) {
			if exit-code.Start >= uint64(len(bytes)) {
				t.Errorf("an exit is at %#x, outside the code", exit)
			}
		}
	})
}
