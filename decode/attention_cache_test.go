package decode

import (
	"maps"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
	"github.com/gtrace/gtrace/internal/record"
)

func TestAttentionOverACacheHasVariableLengths(t *testing.T) {
	for field, want := range map[record.Field]bool{
		record.MathCaller: false, record.AttentionOffsets: true,
		record.AttentionKeyOffsets: true, record.AttentionKeyLimits: true, record.AttentionMoreKeyLimits: true,
	} {
		fields := maps.Clone(someAttention)
		fields[field] = 0x7f0000000000
		s := newScript(t, record.ProcessInfo{})
		s.hit(record.Attention, fields)
		for range 3 {
			s.launchAttention()
		}
		if got := onlyOne(t, s.decoded(), event.KindAttention).Attention.VariableLengths; got != want {
			t.Errorf("with field %d, variable lengths are %v", field, got)
		}
	}
}
