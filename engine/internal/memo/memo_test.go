package memo

import (
	"strings"
	"testing"
)

func TestAFullTableForgetsButNeverConfuses(t *testing.T) {
	const size, keys = 64, 10_000
	table := New[int](size)
	var key Key
	for i := range keys {
		key = key[:0].Number(i) // One buffer for all, as callers have it.
		table.Put(key, i)
		if got, found := table.Get(key); !found || got != i {
			t.Fatalf("just after Put, %d gave %d, %t", i, got, found)
		}
	}
	kept := 0
	for i := range keys {
		if got, found := table.Get(key[:0].Number(i)); found && got != i {
			t.Fatalf("%d gave %d", i, got)
		} else if found {
			kept++
		}
	}
	if kept != size {
		t.Errorf("kept %d entries, want %d", kept, size)
	}
}

func TestALongKeyIsNotKept(t *testing.T) {
	table, key := New[int](8), Key{}.Text(strings.Repeat("x", maxKeyBytes))
	if table.Put(key, 1); found(table, key) {
		t.Error("it was kept")
	}
}

func TestPartsDoNotRunTogether(t *testing.T) {
	table := New[int](8)
	table.Put(Key{}.Text("ab").List([]string{"c"}), 1)
	if found(table, Key{}.Text("a").List([]string{"bc"})) || found(table, Key{}.Text("ab").List(nil).Text("c")) {
		t.Error("another key found the entry")
	}
}

func found(table *Table[int], key Key) bool {
	_, ok := table.Get(key)
	return ok
}
