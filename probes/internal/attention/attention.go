// Package attention says what to probe in FlashAttention 2, as PyTorch and the flash-attn package build it.
//
// The probes are on the functions that launch its kernels, so other launches pay nothing. Those may
// throw, and get no return probe.
package attention

import (
	"fmt"

	"github.com/gtrace/gtrace/internal/record"
	"github.com/gtrace/gtrace/probes/internal/probe"
)

// Flash is the table of any file that has FlashAttention 2.
var Flash = probe.Table{Name: "attention", Calls: calls()}

// A launcher is a function template, which takes its parameters and a stream.
type launcher struct {
	name, parameters string
	pass             int
}

var launchers = []launcher{
	{"run_mha_fwd_", "Flash_fwd_params", record.PassForward},
	{"run_mha_fwd_splitkv_dispatch", "Flash_fwd_params", record.PassSplitForward},
	{"run_mha_bwd_", "Flash_bwd_params", record.PassBackward},
}

var elements = []struct {
	name     string
	dataType int
}{{"half_t", record.TypeFloat16}, {"bfloat16_t", record.TypeBFloat16}}

func calls() (calls []probe.Call) {
	for _, l := range launchers {
		for _, element := range elements {
			for headSize := 32; headSize <= 256; headSize += 32 {
				entry := l.describe(element.dataType, headSize)
				for _, symbol := range l.symbols(element.name, headSize) {
					calls = append(calls, probe.Call{Symbol: symbol, Entry: entry})
				}
			}
		}
	}
	return calls
}

// symbols returns an instance's mangled names. Releases differ in their namespace, and in whether
// being causal is a template argument.
func (l launcher) symbols(element string, headSize int) (symbols []string) {
	name, parameters := counted(l.name), counted(l.parameters)
	for _, causal := range []string{"", "Lb0E", "Lb1E"} {
		arguments := fmt.Sprintf("IN7cutlass%sELi%dE%sE", counted(element), headSize, causal)
		symbols = append(symbols, "_Z"+name+arguments+"vR"+parameters+"P11CUstream_st")
		for _, namespace := range []string{"pytorch_flash", "flash"} {
			symbols = append(symbols, "_ZN"+counted(namespace)+name+arguments+"EvRNS_"+parameters+"EP11CUstream_st")
		}
	}
	return symbols
}

func counted(name string) string { return fmt.Sprint(len(name), name) }

// describe has the offsets of flash.h with 64-bit strides. The decoder checks them at each call.
func (l launcher) describe(dataType, headSize int) *probe.Record {
	member := func(offset int) probe.Value { return probe.Arg(0).At(offset, 4) }
	return &probe.Record{Kind: record.Attention, Fields: probe.Fields{
		record.MathCaller:           probe.Caller,
		record.AttentionPass:        probe.Constant(l.pass),
		record.AttentionType:        probe.Constant(dataType),
		record.AttentionMaxHeadSize: probe.Constant(headSize),

		record.AttentionHeads:              member(96),
		record.AttentionKeyHeads:           member(100),
		record.AttentionHeadsPerKeyHead:    member(104),
		record.AttentionBatch:              member(176),
		record.AttentionQueryLength:        member(180),
		record.AttentionKeyLength:          member(184),
		record.AttentionHeadSize:           member(192),
		record.AttentionRoundedQueryLength: member(196),
		record.AttentionRoundedKeyLength:   member(200),
		record.AttentionOffsets:            probe.Arg(0).At(224, 8),
		record.AttentionKeyOffsets:         probe.Arg(0).At(232, 8),
		// These are leftpad_k and seqused_k, or in older releases seqused_k and the unused blockmask.
		record.AttentionKeyLimits:     probe.Arg(0).At(240, 8),
		record.AttentionMoreKeyLimits: probe.Arg(0).At(248, 8),
	}}
}
