package audit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mqgate/mqgate/engine/input"
)

// selects is a filter's meaning, without an index, a needle or a shortcut.
func selects(f Filter, e *Entry) bool {
	like := func(pattern, text string) bool {
		return pattern == "" || regexp.MustCompile("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$").MatchString(text)
	}
	object := e.Objects[0]
	return !e.Time.Before(f.Since) && (f.Until.IsZero() || e.Time.Before(f.Until)) &&
		like(f.Principal, e.Caller.Value.Name()) && like(f.Tenant, e.Caller.Value.Tenant.Name) && like(f.Vhost, e.Vhost) &&
		(object.Every && !strings.HasPrefix(f.Object, "exchange") || like(f.Object, "queue:"+object.Name)) &&
		like(string(f.Class), "consume") && (f.Result == "" || f.Result == e.Result() || f.Result == Refused && e.Refused())
}

func TestSearchesAgreeWithAPlainFilter(t *testing.T) {
	start, random := time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC), rand.New(rand.NewPCG(3, 4))
	names := []string{"a", "ab", "b.a", `q"\x`, "é<\x01"}
	name := func() string { return names[random.IntN(len(names))] }
	var entries []*Entry
	var ids []ID
	dir := inRuns(t, 4, func(log *Log, run int) {
		for i := range 40 {
			entry := pop(keyCaller(name(), name()), name(), []*Part[Verdict]{allowed, forbidden}[random.IntN(2)*(run%2)])
			entry.Time, entry.Vhost = start.Add(time.Duration(len(entries)*10+random.IntN(30))*time.Second), name()
			if run == 2 && i%10 == 0 {
				entry.Limit, entry.Objects[0] = "max_parked_pops", Object{Kind: input.Queue, Every: true}
			}
			id, err := log.Append(entry)
			check(t, errors.Join(err, log.AppendOutcome(id, Outcome{Status: 200})))
			entries, ids = append(entries, entry), append(ids, id)
		}
	})
	reader := NewReader(dir)
	rapid.Check(t, func(t *rapid.T) {
		often := func(prefixes ...string) string {
			if rapid.IntRange(0, 2).Draw(t, "set") != 1 {
				return ""
			}
			return rapid.SampledFrom(prefixes).Draw(t, "prefix") + rapid.SampledFrom(append(names, "a*", "*a", "*", "a*b")).Draw(t, "pattern")
		}
		moment := rapid.OneOf(rapid.Just(time.Time{}), rapid.Map(rapid.IntRange(0, 1700), func(s int) time.Time { return start.Add(time.Duration(s) * time.Second) }))
		filter := Filter{
			Since: moment.Draw(t, "since"), Until: moment.Draw(t, "until"),
			Principal: often("key:", "*:"), Tenant: often(""), Vhost: often(""), Object: often("queue:", "*:", "exchange:", "*"),
			Class:  rapid.SampledFrom([]input.Class{"", "", "consume", "produce"}).Draw(t, "class"),
			Result: rapid.SampledFrom([]Result{"", "", Allowed, Refused, Limited}).Draw(t, "result"),
		}
		var want []ID
		refused := 0
		for i, entry := range entries {
			if selects(filter, entry) {
				if want = append(want, ids[i]); entry.Refused() {
					refused++
				}
			}
		}
		if got := idsOf(records(t, dir, filter)); !slices.Equal(got, want) {
			t.Fatalf("%+v: got %v, want %v", filter, got, want)
		}
		if activity := activityOf(t, reader, filter); activity.Refused != refused || activity.Allowed != len(want)-refused {
			t.Fatalf("activity %+v: want %d of %d refused", activity, refused, len(want))
		}
		limit := rapid.IntRange(1, 60).Draw(t, "limit")
		newest, err := reader.Newest(t.Context(), filter, limit)
		if slices.Reverse(want); err != nil || !slices.Equal(idsOf(newest), want[:min(limit, len(want))]) {
			t.Fatalf("newest %v, %v: want the first %d of %v", idsOf(newest), err, limit, want)
		}
	})

	for _, id := range ids {
		found, err := reader.Find(t.Context(), id)
		if all := records(t, dir, Filter{ID: id, Types: Types()}); err != nil || found.ID != id || len(all) != 2 || all[1].Of != id {
			t.Fatalf("%s: %v, %v, %v", id, found, err, all)
		}
	}
	if _, err := reader.Find(t.Context(), ID{segmentID{number: 2}, 5}); !errors.Is(err, ErrNotFound) {
		t.Errorf("another log's id: %v", err)
	}

	check(t, os.RemoveAll(filepath.Join(dir, indexFolder)))
	openLog(t, Options{Dir: dir})
	awaitPacked(t, dir) // the index comes back
	verifyWhole(t, dir)
}

func TestFollowSeesEveryRecordOnceAcrossRotationsAndARestart(t *testing.T) {
	options := Options{Dir: t.TempDir(), SegmentBytes: 8 << 10}
	log := openLog(t, options)
	appendPops(t, log, 3)
	end, err := log.Reader().End(t.Context())
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got []ID
	var follower sync.WaitGroup
	follower.Go(func() {
		for record, err := range NewReader(options.Dir).Follow(ctx, Filter{After: end}) {
			if err != nil {
				t.Error(err)
			} else if got = append(got, record.ID); len(got) == 600 {
				return
			}
		}
	})
	want := appendPops(t, log, 300)
	check(t, log.Close())
	want = append(want, appendPops(t, openLog(t, options), 300)...)
	if follower.Wait(); !slices.Equal(got, want) {
		t.Errorf("got %d records, want %d in order", len(got), len(want))
	}
}

func TestARecordLargerThanAnyBufferComesBack(t *testing.T) {
	entry := pop(keyCaller("acme", "ingest"), "q", allowed)
	entry.Objects = slices.Repeat(entry.Objects, 100_000)
	dir := inRuns(t, 2, func(log *Log, _ int) {
		_, err := log.Append(entry)
		check(t, err)
	})
	if found := records(t, dir, Filter{Object: "queue:q"}); verifyWhole(t, dir).Decisions != 2 || len(found) != 2 || len(found[0].Objects) != 100_000 {
		t.Errorf("found %d", len(found))
	}
}

func TestEverySetOfNamesComesBackFromFewDifferences(t *testing.T) {
	log, random := openLog(t, Options{}), rand.New(rand.NewPCG(5, 6))
	sets, archived := [2][]string{{"a\xff\x00"}, {}}, map[string][]string{}
	for i := range 400 {
		sets[i%2] = append(sets[i%2], fmt.Sprint(i%2, "/", random.Uint64()))
	}
	for i := range 2*maxDifferences + 10 {
		names := sets[i%2]
		names[1+random.IntN(len(names)-1)] = fmt.Sprint(i%2, "/new", i)
		version, err := log.ArchiveNames(names)
		check(t, err)
		archived[version] = slices.Sorted(slices.Values(names))
	}
	history, err := log.Reader().History(t.Context())
	check(t, err)
	whole := 0
	for version, want := range archived {
		if got, err := history.Names(version); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: %v, %v", version, got, err)
		}
		file, _ := history.namesFile(version)
		if content, _ := file.read(); len(content) > 1000 {
			whole++
		}
	}
	if whole != 4 {
		t.Errorf("%d sets are stored whole: want the first of each history, and one to end each chain", whole)
	}
}
