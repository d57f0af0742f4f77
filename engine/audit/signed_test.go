package audit

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"testing"
	"time"
)

func TestHistoryOutlastsACrashAndTakesNothingFromTheUnsignedTail(t *testing.T) {
	log := openLog(t, Options{})
	check(t, log.Archive(ArchiveRevision, someBasis.Value.Revision, []byte("rules")))
	check(t, log.NoteLive(someBasis.Value))
	dir, _ := crashed(t, log)
	segments, _, err := folder(dir).segments()
	check(t, err)

	hash, forged := fmt.Sprintf("%x", sha256.Sum256([]byte("other rules"))), Basis{Revision: "forged"}
	check(t, writeCompressed(folder(dir).archivePath(hash), func(w io.Writer) error {
		_, err := io.WriteString(w, "other rules")
		return err
	}))
	editSegment(t, dir, segments[0], func(lines [][]byte) [][]byte {
		links := newChain(segments[0])
		for _, line := range lines {
			links.follow(bytes.TrimSpace(line))
		}
		for _, note := range []Note{
			{Type: TypeArchive, Archive: &Archived{ArchiveRevision, someBasis.Value.Revision, hash}},
			{Type: TypeLive, Live: &forged},
			{Type: TypeRetention, Retention: &Retention{Through: links.head(), Live: &Live{links.last, time.Now(), forged}}},
		} {
			lines = append(lines, links.appendLine(nil, note.encode()))
		}
		return lines
	})

	wantTrueHistory := func(when string) {
		verifyWhole(t, dir)
		history, err := NewReader(dir).History(t.Context())
		check(t, err)
		content, err := history.Content(ArchiveRevision, someBasis.Value.Revision)
		if len(history.Live) != 1 || history.Live[0].Basis != someBasis.Value || string(content) != "rules" {
			t.Errorf("%s: %+v, %q, %v", when, history.Live, content, err)
		}
	}
	wantTrueHistory("before the start")
	log = openLog(t, Options{Dir: dir, Retention: time.Hour})
	awaitPacked(t, dir)
	wantTrueHistory("from the index")
	check(t, log.expire(t.Context(), time.Now().Add(2*time.Hour)))
	wantTrueHistory("after retention")
}

func TestASignedNoteIsSyncedLikeAnyRecord(t *testing.T) {
	log := openLog(t, Options{})
	check(t, log.NoteLive(someBasis.Value))
	eventually(t, "the note is on disk", func() bool { return log.Stats().UnsyncedLag == 0 })
}

func TestVerifyComparesTheTwoFormsOfASegment(t *testing.T) {
	dir, segments := threeSegments(t)
	var original []byte
	editSegment(t, dir, segments[0], func(lines [][]byte) [][]byte {
		original = bytes.Join(lines, nil)
		return lines
	})
	plain := folder(dir).path(segments[0], plainExt)
	check(t, os.WriteFile(plain, original, 0o600))
	verifyWhole(t, dir)

	check(t, os.Remove(plain))
	editSegment(t, dir, segments[0], func(lines [][]byte) [][]byte { return append(lines, lines[3]) })
	check(t, os.WriteFile(plain, original, 0o600))
	wantProblem(t, verify(t, dir), "not the same as the plain one")
}
