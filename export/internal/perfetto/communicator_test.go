package perfetto

import (
	"fmt"
	"testing"

	"github.com/gtrace/gtrace/internal/event"
)

func allReduce(r int, at int64, match uint64) event.Event {
	e := call(rank(r), event.KindCollective, "AllReduce", at)
	e.Comm = &event.Communicator{Hash: event.Some[uint64](0xabc), Name: "dp", Rank: event.Some(r), Ranks: event.Some(4)}
	e.Collective = &event.CollectiveCall{Match: match}
	return e
}

func onComm(r int, name string, start, end int64) drawn {
	return drawn{fmt.Sprintf("rank %d · node01", r), fmt.Sprintf("NCCL dp · 0000000000000abc · rank %d of 4", r), name, start, end}
}

func TestArrowsJoinRanksInTheOrderOfTheirStarts(t *testing.T) {
	// Rank 3 never comes, and nothing bounds rank 1.
	tr := load(t,
		allReduce(1, 30, 1),
		timed(allReduce(0, 15, 1), event.Device, 20, 90, 0),
		timed(allReduce(2, 10, 1), event.Bound, 10, 99, 1),
		allReduce(0, 200, 0), allReduce(1, 201, 0),
	)
	first, second := onComm(2, "AllReduce (bound)", 10, 99), onComm(0, "AllReduce (device)", 20, 90)
	checkArrows(t, tr,
		arrow{drawn{first.Process, "main", "AllReduce", 10, 10}, first}, arrow{onMain("AllReduce", 15), second},
		arrow{first, second}, arrow{second, onComm(1, "AllReduce (not seen to end)", 30, 30)})
}

func TestManyBoundCollectivesStayAFewLinesTall(t *testing.T) {
	var events []event.Event
	var want []drawn
	for step := range int64(2) {
		end := 1000*step + 900
		for i := range int64(300) {
			at := 1000*step + i
			events = append(events, timed(allReduce(0, at, 0), event.Bound, at, end, uint64(step+1)))
			span := onComm(0, "AllReduce (bound)", at, end)
			if i >= maxBoundLanes {
				span = onComm(0, "AllReduce (bound, start only)", at, at)
			}
			want = append(want, onMain("AllReduce", at), span)
		}
	}
	tr := load(t, events...)
	checkSlices(t, tr, want...)
	if lanes := tr.Query(`select count(*) from track where name glob 'NCCL*'`)[0].Int(0); lanes != maxBoundLanes+1 {
		t.Errorf("%d lanes", lanes)
	}
}

func TestCollectiveArguments(t *testing.T) {
	e := timed(allReduce(0, 10, 0xf0), event.Device, 20, 120, 0)
	e.Bytes, e.Collective.Seq, e.Collective.Inferred = event.Some[uint64](4000), event.Some[uint64](0), true
	checkArgs(t, load(t, e), "AllReduce (device)", map[string]any{
		"tid": int64(100), "start_ns": epoch + 20, "duration_ns": int64(100), "timing": "device", "launch_delay_ns": int64(10),
		"bytes": int64(4000), "comm": "0000000000000abc", "comm_name": "dp", "rank": int64(0), "nranks": int64(4),
		"seq": int64(0), "match": "00000000000000f0", "match_inferred": true, "algbw_gbs": 40.0, "busbw_gbs": 60.0,
	})
}
