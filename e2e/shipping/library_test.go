//go:build real

package shipping

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/internal/testgate"
)

func TestALostReplyShipsNothingTwice(t *testing.T) {
	t.Parallel()
	d := newDepot(t)
	d.loseReplyEvery = 2
	w := newWriter(t, d, audit.Options{SegmentBytes: 32 << 10})
	var want, got []audit.ID
	for i := range 30 {
		testgate.Check(t, w.Archive(audit.ArchiveRevision, fmt.Sprint(i), fmt.Append(nil, "revision ", i)))
		want = append(want, w.writeMany(40)...)
		time.Sleep(30 * time.Millisecond)
		_ = w.shipper.Flush(t.Context())
	}
	testgate.Check(t, w.Close())
	testgate.Eventually(t, "all is shipped", func() bool { return w.shipper.Flush(t.Context()) == nil })

	wantWhole(t, readShipped(t, d))
	for record, err := range readShipped(t, d).Records(t.Context(), audit.Filter{}) {
		testgate.Check(t, err)
		got = append(got, record.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%d records were written, and %d others are shipped", len(want), len(got))
	}
}

func TestRetentionWaitsForShippingAndThenReachesTheDepot(t *testing.T) {
	t.Parallel()
	d := newDepot(t)
	w := newWriter(t, d, audit.Options{SegmentBytes: 32 << 10, Retention: time.Millisecond})
	d.down.Store(true)
	stop := w.ship()
	first := w.write(time.Now())
	removed := newWriter(t, newDepot(t), audit.Options{})
	heads := []audit.Head{{ID: first}, {ID: removed.write(time.Now())}}
	for range 10 { // Each segment that closes applies retention.
		w.writeMany(100)
		time.Sleep(100 * time.Millisecond)
	}
	_, err := w.Reader().Find(t.Context(), first)
	testgate.Check(t, err)

	d.down.Store(false)
	logs, arrived := readShipped(t, d), false
	testgate.Eventually(t, "the first record has come to the depot and gone", func() bool {
		if _, err = logs.Find(t.Context(), first); arrived {
			w.writeMany(20)
		}
		arrived = arrived || err == nil
		return arrived && errors.Is(err, audit.ErrNotFound)
	})
	stop()
	if report := wantWhole(t, logs); report.Logs[0].DeletedThrough.IsZero() {
		t.Errorf("no deletion is recorded: %+v", report.Logs[0])
	}

	// Both heads are of a first segment, but retention has deleted only one.
	report, err := logs.Verify(t.Context(), audit.VerifyOptions{Heads: heads}, nil)
	testgate.Check(t, err)
	if log := report.Logs[0]; !slices.Equal(log.ExpiredHeads, heads[:1]) || len(log.Problems) > 0 ||
		len(report.Problems) != 1 || report.Problems[0].File != heads[1].ID.String() {
		t.Errorf("the fleet has the problems %+v, and the log %+v", report.Problems, log.Report)
	}
}

func TestAFollowerMissesNothingAfterARestore(t *testing.T) {
	t.Parallel()
	d := newDepot(t)
	ctx, cancel := context.WithTimeout(t.Context(), testgate.Patience)
	defer cancel()
	w := newWriter(t, d, audit.Options{})
	shipOne := func() audit.ID {
		id := w.write(time.Now())
		testgate.Eventually(t, "the record is shipped", func() bool {
			_ = w.shipper.Flush(ctx) // It fails once after the restore.
			_, err := readShipped(t, d).Find(ctx, id)
			return err == nil
		})
		return id
	}
	missing := []audit.ID{shipOne()}
	restore := backUp(t, d.db)
	missing = append(missing, shipOne(), shipOne())
	for record, err := range readShipped(t, d).Follow(ctx, audit.Filter{}) {
		testgate.Check(t, err)
		if record.ID != missing[0] {
			t.Fatalf("got %s, want %s", record.ID, missing[0])
		}
		if missing = missing[1:]; len(missing) == 0 {
			if restore == nil {
				return
			}
			restore()
			missing, restore = []audit.ID{shipOne(), shipOne(), shipOne()}, nil
		}
	}
	t.Fatalf("%s never came", missing[0])
}

func TestPagesOfASearchHoldEachRecordOnce(t *testing.T) {
	t.Parallel()
	d, random, start := newDepot(t), rand.New(rand.NewPCG(7, 7)), time.Now()
	missing := map[audit.ID]bool{}
	for range 3 {
		w := newWriter(t, d, audit.Options{SegmentBytes: 16 << 10})
		for i := range 200 { // Times repeat, and are out of order.
			missing[w.write(start.Add(time.Duration(i/10+random.IntN(5))*time.Millisecond))] = true
		}
		testgate.Check(t, errors.Join(w.Close(), w.shipper.Flush(t.Context())))
	}
	logs, search := readShipped(t, d), audit.Search{Limit: 37, Count: true, Budget: time.Minute}
	for more := true; more; more, search.Count = search.To != "", false {
		found, err := logs.Search(t.Context(), search)
		testgate.Check(t, err)
		if search.Count && found.Activity.Allowed != 600 {
			t.Errorf("activity: %+v", found.Activity)
		}
		for _, record := range found.Records {
			if !missing[record.ID] {
				t.Fatalf("%s is on two pages", record.ID)
			}
			delete(missing, record.ID)
		}
		search.To = found.Next
	}
	if len(missing) > 0 {
		t.Errorf("%d records are on no page", len(missing))
	}
}

func TestAFollowerOutlastsAnOutageAndFindsNewNodes(t *testing.T) {
	t.Parallel()
	d := newDepot(t)
	reading := &cuttable{Depot: d.Depot}
	ctx, cancel := context.WithTimeout(t.Context(), testgate.Patience)
	defer cancel()
	first := newWriter(t, d, audit.Options{SegmentBytes: 1 << 20})
	first.ship()
	missing := first.writeMany(5)
	steps := []func() []audit.ID{
		func() []audit.ID { return first.writeMany(5) },
		func() []audit.ID {
			reading.down.Store(true)
			time.AfterFunc(2*time.Second, func() { reading.down.Store(false) })
			return first.writeMany(3000)
		},
		func() []audit.ID {
			second := newWriter(t, d, audit.Options{})
			second.ship()
			return second.writeMany(5)
		},
	}
	for record, err := range readShipped(t, reading).Follow(ctx, audit.Filter{}) {
		testgate.Check(t, err)
		if record.ID != missing[0] {
			t.Fatalf("got %s, want %s", record.ID, missing[0])
		}
		if missing = missing[1:]; len(missing) == 0 {
			if len(steps) == 0 {
				return
			}
			missing, steps = steps[0](), steps[1:]
		}
	}
	t.Fatalf("%s never came", missing[0])
}

// BenchmarkShipping reports this process's CPU for shipping one record.
func BenchmarkShipping(b *testing.B) {
	for name, segmentBytes := range map[string]int64{"runs": 1 << 40, "segments": 8 << 20} {
		b.Run(name, func(b *testing.B) {
			w := newWriter(b, newDepot(b), audit.Options{SegmentBytes: segmentBytes})
			for i := range b.N {
				w.entry.Path = fmt.Sprint(popPath, i%1000, strings.Repeat("-", 200))
				w.write(time.Now())
			}
			time.Sleep(time.Second) // for the last segment to be compressed
			testgate.Check(b, w.Close())
			var before, after syscall.Rusage
			testgate.Check(b, errors.Join(syscall.Getrusage(syscall.RUSAGE_SELF, &before), w.shipper.Flush(b.Context()), syscall.Getrusage(syscall.RUSAGE_SELF, &after)))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano())/float64(b.N), "cpu-ns/record")
		})
	}
}
