//go:build linux

package threads

import "testing"

func TestOnlyAWholeUnwindMakesAThreadAHelper(t *testing.T) {
	w, one := &Watcher{pid: 1}, new(thread)
	for i, look := range []struct{ whole, helper bool }{{false, false}, {true, true}, {false, true}} {
		one.seenIn(placeAmong([]*site{{owner: theSystem}, {owner: theDriver}}, look.whole))
		if got := w.isHelper(2, one); got != look.helper {
			t.Errorf("look %d: helper is %t", i, got)
		}
	}
	if placeAmong([]*site{{owner: theDriver}, {owner: theJob}, {owner: theSystem}}, true).fromLibrary {
		t.Error("a thread of the job's is taken for the driver's")
	}
}
