package job

import (
	"strings"
	"testing"

	"github.com/gtrace/gtrace/internal/testbed/fuzzing"
)

func FuzzSymbols(f *testing.F) {
	f.Add("_Z25__device_stub__Z6kernelPfPf")
	f.Add("_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_")
	f.Add("_Z1fIJiPcEEvDpT_DTcl1gfp_EEZ1hvEUlvE_")
	f.Add("_RINvNtCs1234_4core3mem4swapRShEB4_")
	f.Fuzz(func(t *testing.T, symbol string) {
		fuzzing.LimitMemory(t, 256)
		if name := Demangle(kernelOfStub(symbol)); len(name) > max(len(symbol), 1<<15) {
			t.Errorf("the name has %d bytes", len(name))
		}
	})
}

func TestSymbolThatWouldOverflowTheStackStaysMangled(t *testing.T) {
	fuzzing.LimitMemory(t, 16)
	if symbol := "_Z1f" + strings.Repeat("P", 8<<20) + "i"; Demangle(symbol) != symbol {
		t.Error("it was demangled")
	}
}
