package audit

import (
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// fill appends from 64 goroutines, and leaves every record in a packed segment.
func fill(b *testing.B, dir string, entries []*Entry, count int) {
	const clients = 64
	log := openLog(b, Options{Dir: dir})
	var group sync.WaitGroup
	start := time.Now()
	for client := range clients {
		group.Go(func() {
			for i := client; i < count; i += clients {
				entry := *entries[(i+i/len(entries)*i)%len(entries)]
				entry.Time = start.Add(time.Duration(i) * 20 * time.Microsecond)
				if _, err := log.Append(&entry); err != nil {
					b.Error(err)
				}
			}
		})
	}
	group.Wait()
	check(b, log.Close())
	log = openLog(b, Options{Dir: dir})
	awaitPacked(b, dir)
	check(b, log.Close())
}

// BenchmarkAppend counts all the process's CPU: writing, syncing and compressing.
func BenchmarkAppend(b *testing.B) {
	dir, entries := b.TempDir(), traffic()
	b.ReportAllocs()
	b.ResetTimer()
	start := cpuTime(b)
	fill(b, dir, entries, b.N)
	b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N), "cpu-ns/op")

	segments, _, err := folder(dir).segments()
	check(b, err)
	var size int64
	for _, id := range segments[:len(segments)-1] {
		info, err := os.Stat(folder(dir).path(id, compressedExt))
		check(b, err)
		size += info.Size()
	}
	b.ReportMetric(float64(size)/float64(b.N), "closed-bytes/op")
}

func BenchmarkNewPart(b *testing.B) {
	caller := keyCaller("acme", "ingest").Value
	for b.Loop() {
		NewPart(caller)
	}
}

func BenchmarkRead(b *testing.B) {
	const count = 1_000_000
	dir, ctx := b.TempDir(), b.Context()
	fill(b, dir, traffic(), count)
	run := func(name string, read func()) {
		b.Run(name, func(b *testing.B) {
			start := cpuTime(b)
			for b.Loop() {
				read()
			}
			b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*count), "cpu-ns/record")
		})
	}
	scan := func(filter Filter, use func(*Record)) func() {
		return func() {
			for record, err := range NewReader(dir).Records(ctx, filter) {
				check(b, err)
				use(record)
			}
		}
	}
	var out []byte
	run("decode", scan(Filter{}, func(*Record) {}))
	run("json", scan(Filter{}, func(r *Record) { out = r.AppendJSON(out[:0]) }))
	run("principal", scan(Filter{Principal: "key:key-77"}, func(r *Record) {
		if !strings.Contains(r.Line, `"key:key-77"`) {
			b.Fatal(r.Line)
		}
	}))
	run("verify", func() { verifyWhole(b, dir) })
	run("activity", func() { activityOf(b, NewReader(dir), Filter{}) })
	run("newest", func() {
		_, err := NewReader(dir).Newest(ctx, Filter{Tenant: "tenant-7"}, 50)
		check(b, err)
	})
}
