package hsaagent

import "slices"

// Queue returns the GPU that runs an amd_queue_t.
func (f *Finder) Queue(address uint64) (Place, bool) {
	// A pointer to ROCr's own object follows the amd_queue_t, which newer releases have made larger.
	const smallest, searched = 256, 384
	for _, core := range f.words(address+smallest, searched) {
		if f.is(core, queueClass) && slices.Equal(f.words(core+firstField*wordSize, 1), []uint64{address}) {
			place, ok := f.gpuOfQueue(core)
			return place, ok && !place.Host
		}
	}
	return Place{}, false
}

// gpuOfQueue goes through the wrappers that profilers put around a core::Queue.
func (f *Finder) gpuOfQueue(core uint64) (Place, bool) {
	const searched, maxWrappers, lastPlaceOfWrapped = 128, 4, 12
	for range maxWrappers + 1 {
		object := f.words(core, searched)
		if len(object) <= lastPlaceOfWrapped {
			break
		}
		if place, ok := f.agentInQueue(object); ok {
			return place, true
		}
		wrapped := slices.IndexFunc(object[:lastPlaceOfWrapped+1], func(word uint64) bool { return f.is(word, queueClass) })
		if wrapped < 0 {
			break
		}
		core = object[wrapped]
	}
	return Place{}, false
}

// agentInQueue looks only where the agent is known to be kept, since padding may hold a stale
// pointer to another: just after an AqlQueue's pointer to its ring, or in newer releases between a
// core::Queue's two pointers to its amd_queue_t.
func (f *Finder) agentInQueue(object []uint64) (Place, bool) {
	const ringAt, afterRing = 8, 5
	public := object[firstField]
	ring := f.words(public+ringAt, 1)
	if len(ring) == 0 || ring[0] == 0 {
		return Place{}, false
	}
	for i := firstField + 1; i+afterRing < len(object); i++ {
		var candidates []uint64
		if object[i] == ring[0] {
			candidates = object[i+1:][:afterRing]
		} else if object[i] == public && object[i+2] == public {
			candidates = object[i+1:][:1]
		}
		if place, ok := f.firstAgent(candidates); ok {
			return place, true
		}
	}
	return Place{}, false
}
