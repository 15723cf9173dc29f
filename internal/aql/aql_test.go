package aql

import "testing"

func TestTypeOutlastsTheHeader(t *testing.T) {
	for _, c := range []struct {
		packet         Packet
		fresh, onceRun Type
	}{
		{Packet{0: 2, 2: 3, 4: 64, 6: 1, 8: 1, 12: 64, 16: 1, 20: 1, 33: 0x10}, Kernel, Kernel},
		// A signal's address is where a kernel has its shape, and another where it has its code.
		{Packet{0: 3, 8: 0x80, 12: 0x7f, 32: 0x80}, BarrierAnd, Barrier},
		{Packet{0: 5, 8: 0x80}, BarrierOr, Barrier},
		{Packet{0: 0, 2: 2, 8: 0x80, 32: 2}, BarrierValue, BarrierValue},
		{Packet{0: 0, 2: 1, 5: 0x3f, 6: 2, 7: 0xc0, 8: 4, 12: 0x7f}, Vendor, Vendor},
	} {
		fresh := c.packet.Type()
		if c.packet[0] = byte(invalid); fresh != c.fresh || c.packet.Type() != c.onceRun {
			t.Errorf("a %v reads as %v, and as %v once it has run", c.fresh, fresh, c.packet.Type())
		}
	}
}

func TestKernelInClustersHasItsTrueSize(t *testing.T) {
	// Workgroups of 64x2x1, in 8x4x3 clusters of 2x2x1.
	packet := Packet{0: 0, 2: 3, 3: 3, 4: 64, 6: 2, 8: 1, 12: 8, 16: 4, 18: 3, 20: 2, 21: 2, 22: 1, 33: 0x10}
	for _, header := range []Type{Vendor, invalid} {
		if packet[0] = byte(header); packet.Type() != Kernel || packet.WorkItems() != [3]uint32{1024, 16, 3} {
			t.Errorf("with header %d, it is a %v of %v", header, packet.Type(), packet.WorkItems())
		}
	}
}
