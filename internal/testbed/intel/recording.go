package intel

import "slices"

// Header returns the records with which i915-perf-recorder starts a file.
func (g GPU) Header(metricSet string) []byte {
	const version, device, topology, format = 65536, 65537, 65538, 10
	var name [256]byte
	var guid [40]byte
	copy(name[:], metricSet)
	copy(guid[:], g.RenderBasic)
	var subslices uint8
	for i, eus := range g.Subslices {
		if eus != 0 {
			subslices |= 1 << i
		}
	}
	return slices.Concat(
		record(version, pack(uint64(1))),
		record(device, pack(g.TimestampHz, []uint32{g.DeviceID, 0, 300e6, 1150e6, 0, 0, format}, name, guid, uint32(0))),
		record(topology, pack([]uint16{0, 1, uint16(len(g.Subslices)), 16, 1, 1, 2, 2}, []uint8{1, subslices}, g.Subslices)),
	)
}

// CPUTime returns the present time by the recorder's clock.
func (u *Unit) CPUTime() int64 {
	return int64(u.Timestamp/u.TimestampHz*1e9 + u.Timestamp%u.TimestampHz*1e9/u.TimestampHz)
}

// ClockPair returns the record that ties the present timestamp to the recorder's clock.
func (u *Unit) ClockPair() []byte { return record(65539, pack(u.CPUTime(), u.Timestamp)) }

// End returns a report that shows the last step, and the recorder's last record.
func (u *Unit) End() []byte {
	return append(u.Run(Step{Context: NoContext, Ticks: 100}), u.ClockPair()...)
}

// Record returns a whole file with the metric set RenderBasic.
func (u *Unit) Record(steps ...Step) []byte {
	return slices.Concat(u.Header("RenderBasic"), u.ClockPair(), u.Run(steps...), u.End())
}
