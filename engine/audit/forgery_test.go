package audit

import (
	"bytes"
	"encoding/hex"
	"os"
	"slices"
	"testing"
	"time"
)

// A forger without the key can mend the chain and each checkpoint's hash, but no signature.
func TestVerifyFindsAForgerWhoMendsTheCheckpointsToo(t *testing.T) {
	dir, segments := threeSegments(t)
	editSegment(t, dir, segments[2], func(lines [][]byte) [][]byte {
		links := newChain(segments[2])
		for i, line := range lines {
			if note, err := parseNote(line[:len(line)-1]); err == nil && note.Type == TypeCheckpoint {
				line = bytes.Replace(line, []byte(note.Checkpoint.Hash), hex.AppendEncode(nil, links.hash.Sum(nil)), 1)
			}
			line = bytes.ReplaceAll(line, []byte("q1"), []byte("q9"))
			lines[i] = links.appendLine(nil, line[bytes.IndexByte(line, ','):len(line)-1-suffixLen])
		}
		return lines
	})
	wantProblem(t, verify(t, dir), "signature is false")
}

// A copy of the folder has the key, so each branch is whole by itself.
func TestVerifyTellsTwoBranchesOfALogApart(t *testing.T) {
	genuine, other := t.TempDir(), t.TempDir()
	log := openLog(t, Options{Dir: genuine})
	check(t, log.awaitCheckpoint(t.Context()))
	check(t, os.CopyFS(other, os.DirFS(genuine)))
	check(t, os.Chmod(Options{Dir: other}.KeyPath(), 0o600))
	// Either branch of the first segment ends in one closing checkpoint, on the same line.
	check(t, log.Close())
	head := verifyWhole(t, genuine).Head
	check(t, openLog(t, Options{Dir: other}).Close())
	verifyWhole(t, other)
	wantProblem(t, verify(t, other, head), "not the one that the given head was taken from")

	segments, _, err := folder(other).segments()
	check(t, err)
	var genuineLines [][]byte
	editSegment(t, genuine, segments[0], func(lines [][]byte) [][]byte { genuineLines = slices.Clone(lines); return lines })
	editSegment(t, other, segments[0], func([][]byte) [][]byte { return genuineLines })
	wantProblem(t, verify(t, other), "does not end where the next one says")
}

func TestRetentionExcusesOnlySegmentsThatHadExpired(t *testing.T) {
	dir, segments := threeSegments(t)
	head, log := verifyWhole(t, dir).Head, openLog(t, Options{Dir: dir})
	awaitPacked(t, dir)
	check(t, log.appendNote(&Note{Type: TypeRetention, Retention: &Retention{Through: head, Before: time.Now().Add(-time.Hour)}}))
	check(t, log.Close())
	for _, id := range segments {
		check(t, os.Remove(folder(dir).path(id, compressedExt)))
	}
	wantProblem(t, verify(t, dir), "had not expired")
}
