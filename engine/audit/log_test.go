package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/engine/input"
)

func TestConcurrentAppendsGetTheIDsOfTheirOwnRecords(t *testing.T) {
	for _, mode := range []SyncMode{SyncSecond, SyncAlways} {
		dir := t.TempDir()
		log := openLog(t, Options{Dir: dir, Sync: mode, SegmentBytes: 32 << 10})
		var paths sync.Map
		var group sync.WaitGroup
		for client := range 20 {
			group.Go(func() {
				for i := range 50 {
					entry := pop(keyCaller("acme", "ingest"), fmt.Sprint(client, ".", i), allowed)
					id, err := log.Append(entry)
					if _, repeated := paths.Swap(id, entry.Path); err != nil || repeated {
						t.Errorf("id %s: repeated %t, error %v", id, repeated, err)
					}
				}
			})
		}
		group.Wait()
		eventually(t, "the log has rotated", func() bool { return verifyWhole(t, dir).Segments > 1 })
		check(t, log.Close())
		for _, record := range records(t, dir, Filter{}) {
			if path, _ := paths.Load(record.ID); path != record.Path {
				t.Fatalf("%s was given for %v, and holds %s", record.ID, path, record.Path)
			}
		}
		if report := verifyWhole(t, dir); report.Decisions != 1000 || !report.Closed || report.Unsigned != 0 {
			t.Errorf("%+v", report)
		}
		if _, err := log.Append(pop(keyCaller("a", "b"), "q", allowed)); !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestEveryRefusalOfAFloodIsRecordedOrCounted(t *testing.T) {
	dir := t.TempDir()
	log := openLog(t, Options{Dir: dir})
	flood := pop(NewPart(Caller{Principal: input.Principal{Kind: identity.KindAnonymous}}), "q", forbidden)
	flood.Claimed = "alice\xff"
	limited := pop(keyCaller("acme", "hasty"), "q", allowed)
	limited.Limit = "requests_per_second"
	sent, withID := 0, 0
	for _, entry := range []*Entry{flood, limited} {
		for folded := 0; folded < 500; sent++ {
			id, err := log.Append(entry)
			check(t, err)
			if id.IsZero() {
				folded++
			} else {
				withID++
			}
		}
	}
	for _, entry := range []*Entry{pop(keyCaller("acme", "other"), "q", forbidden), pop(limited.Caller, "q", allowed)} {
		if id, err := log.Append(entry); err != nil || id.IsZero() {
			t.Errorf("a flood cost another request its record: %v", err)
		}
	}
	check(t, log.Close())

	counted := map[string]int{}
	for _, record := range records(t, dir, Filter{Types: []Type{TypeSummary}}) {
		s := record.Summary
		counted[s.Principal] += s.Count
		if s.Routes[0] != (Count{"gateway GET /api/v1/pop/queue/{queue}", s.Count}) || s.Addresses[0].Value != "10.1.2.3" ||
			s.Principal == "anonymous" && s.Names[0].Value != flood.Claimed {
			t.Errorf("%+v", s)
		}
	}
	activity := activityOf(t, log.Reader(), Filter{})
	if counted["anonymous"] != 500 || counted["key:hasty"] != 500 || log.Stats().Summarised != 1000 || withID < 2*refusalsPerSecond || activity.Refused != sent+1 {
		t.Errorf("sent %d, %d with an id, counted %v, activity %+v", sent, withID, counted, activity)
	}
}

func TestAFloodGetsAHundredRecordsEachSecond(t *testing.T) {
	var f floods
	entry := pop(keyCaller("acme", "ingest"), "q", forbidden)
	for second := range int64(3) {
		for i := range 150 {
			if folded := f.fold(entry, time.Unix(second+1, 0)); folded != (i >= 100) {
				t.Fatalf("refusal %d of second %d: folded %t", i, second, folded)
			}
		}
	}
}

func TestLongPathsWithoutALoginUseUpTheShareSooner(t *testing.T) {
	var f floods
	entry := pop(NewPart(Caller{Principal: input.Principal{Kind: identity.KindAnonymous}}), strings.Repeat("q", 24<<10), forbidden)
	for i := range 10 {
		if folded := f.fold(entry, time.Unix(1, 0)); folded != (i >= 4) {
			t.Fatalf("refusal %d: folded %t", i, folded)
		}
	}
}

// crashed copies the files of an open log, as kill -9 would leave them, and returns its live segment.
func crashed(t *testing.T, log *Log) (dir, live string) {
	t.Helper()
	dir = t.TempDir()
	log.writing.Lock()
	defer log.writing.Unlock()
	check(t, os.CopyFS(dir, os.DirFS(log.options.Dir)))
	return dir, filepath.Join(dir, filepath.Base(log.live.file.Name()))
}

func rewrite(t failer, path string, change func([]byte) []byte) {
	content, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, change(content), 0o600))
}

func TestRestartMendsWhatACrashLeaves(t *testing.T) {
	for name, tail := range map[string]string{
		"nothing":          "",
		"half a line":      `{"id":"1-0`,
		"unwritten blocks": strings.Repeat("\x00", 4096),
		"a hole":           `{"id":"1-0` + "\x00\x00\x00" + `"}` + "\n" + `{"id":"later"}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			log := openLog(t, Options{})
			ids := appendPops(t, log, 5)
			dir, live := crashed(t, log)
			rewrite(t, live, func(content []byte) []byte { return append(content, tail...) })

			log = openLog(t, Options{Dir: dir})
			ids = append(ids, appendPops(t, log, 2)...)
			check(t, log.Close())
			if report := verifyWhole(t, dir); len(report.Recoveries) != 1 || report.Recoveries[0].TornBytes != int64(len(tail)) {
				t.Errorf("%+v", report)
			}
			if got := idsOf(records(t, dir, Filter{})); !slices.Equal(got, ids) {
				t.Errorf("got %v, want %v", got, ids)
			}
			if kept, _ := os.ReadFile(strings.TrimSuffix(live, plainExt) + tornExt); name == "a hole" && string(kept) != tail {
				t.Errorf("kept %q", kept)
			}
		})
	}
}

func TestRestartDoesNotHideAnEdit(t *testing.T) {
	log := openLog(t, Options{})
	ids := appendPops(t, log, 5)
	dir, live := crashed(t, log)
	rewrite(t, live, func(content []byte) []byte { return bytes.Replace(content, []byte(`"q2"`), []byte(`"q9"`), 1) })
	check(t, openLog(t, Options{Dir: dir}).Close())
	if problems := verify(t, dir).Problems; len(problems) != 1 || problems[0].ID != ids[2] {
		t.Errorf("%+v", problems)
	}
}

func TestOpenRefusesASecondWriterALostKeyAndANewerFormat(t *testing.T) {
	refused := func(dir, want string) {
		t.Helper()
		if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	log := openLog(t, Options{})
	refused(log.options.Dir, "in use")

	dir, _ := crashed(t, log)
	check(t, os.Remove(Options{Dir: dir}.KeyPath()))
	refused(dir, "signing.key is missing")

	dir, live := crashed(t, log)
	rewrite(t, live, func(content []byte) []byte {
		return bytes.Replace(content, []byte(`"format":1`), []byte(`"format":2`), 1)
	})
	refused(dir, "newer mqgate")
	if _, err := NewReader(dir).End(t.Context()); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("reading: %v", err)
	}
}

func TestFilesArePrivateAndTheHeadReachesTheProcessLog(t *testing.T) {
	var processLog bytes.Buffer
	dir := filepath.Join(t.TempDir(), "audit")
	for range 2 {
		log := openLog(t, Options{Dir: dir, Logger: slog.New(slog.NewTextHandler(&processLog, nil))})
		check(t, log.Archive(ArchiveRevision, "r1", []byte("rules")))
		awaitPacked(t, dir)
		check(t, log.Close())
	}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
	if head := verifyWhole(t, dir).Head.String(); !strings.Contains(processLog.String(), head) {
		t.Errorf("no %s in\n%s", head, &processLog)
	}
}

func TestRecordsReachTheDiskUnaskedOrBeforeAppendReturns(t *testing.T) {
	always := openLog(t, Options{Sync: SyncAlways})
	for range 3 {
		if appendPops(t, always, 1); always.unsyncedSince.Load() != 0 {
			t.Error("Append returned before the sync")
		}
	}
	usual := openLog(t, Options{})
	last := appendPops(t, usual, 1)[0]
	eventually(t, "the record is signed and synced", func() bool {
		return usual.Stats().UnsyncedLag == 0 && verifyWhole(t, usual.options.Dir).Head.ID.Compare(last) > 0
	})
}
