package audit

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"
)

func threeSegments(t *testing.T) (dir string, segments []segmentID) {
	t.Helper()
	dir = inRuns(t, 3, func(log *Log, _ int) {
		check(t, log.Archive(ArchiveRevision, someBasis.Value.Revision, []byte("rules")))
		check(t, log.NoteLive(someBasis.Value))
		appendPops(t, log, 4)
		check(t, log.awaitCheckpoint(t.Context()))
		appendPops(t, log, 4)
	})
	segments, _, err := folder(dir).segments()
	check(t, err)
	return dir, segments
}

// editSegment changes a segment's lines, each with its newline, and keeps its form.
func editSegment(t failer, dir string, id segmentID, edit func([][]byte) [][]byte) {
	file, err := folder(dir).open(id)
	check(t, err)
	defer file.close()
	var lines [][]byte
	check(t, file.eachLine(func(line []byte) error {
		lines = append(lines, append(bytes.Clone(line), '\n'))
		return nil
	}))
	content := slices.Concat(edit(lines)...)
	if file.zstd != nil {
		encoder, _ := encoders.Get().(*zstd.Encoder)
		defer encoders.Put(encoder)
		content = encoder.EncodeAll(content, nil)
	}
	check(t, os.WriteFile(file.file.Name(), content, 0o600))
}

// rechain gives every line the id and tag that a forger without the key would.
func rechain(id segmentID, lines [][]byte) [][]byte {
	links := newChain(id)
	for i, line := range lines {
		lines[i] = links.appendLine(nil, line[bytes.IndexByte(line, ','):len(line)-1-suffixLen])
	}
	return lines
}

func TestVerifyFindsAnyTamperingAndNamesItsPlace(t *testing.T) {
	original, segments := threeSegments(t)
	head, scratch := verifyWhole(t, original).Head, t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := filepath.Join(scratch, "copy")
		check(t, os.RemoveAll(dir))
		check(t, os.CopyFS(dir, os.DirFS(original)))
		id := rapid.SampledFrom(segments).Draw(t, "segment")
		kind := rapid.SampledFrom([]string{"edit", "insert", "remove", "swap", "cut"}).Draw(t, "kind")
		forged := kind != "edit" && kind != "cut" && rapid.Bool().Draw(t, "chained again")
		var at int
		var heads []Head
		editSegment(t, dir, id, func(lines [][]byte) [][]byte {
			last, before := len(lines)-1, bytes.Join(lines, nil)
			at = rapid.IntRange(0, last).Draw(t, "line")
			column := rapid.IntRange(0, len(lines[at])-1).Draw(t, "column")
			// Only a head from elsewhere shows that the log's own tail is gone.
			if id == head.ID.segment && (kind == "cut" || at == last && (kind == "remove" || kind == "edit" && column == len(lines[at])-1)) {
				heads = []Head{head}
			}
			switch kind {
			case "edit":
				lines[at][column] ^= rapid.ByteRange(1, 255).Draw(t, "bits")
			case "insert":
				at = rapid.IntRange(0, last+1).Draw(t, "place")
				lines = slices.Insert(lines, at, rapid.SampledFrom(lines).Draw(t, "copied"))
			case "remove":
				lines = slices.Delete(lines, at, at+1)
			case "swap":
				at = min(at, last-1)
				other := rapid.IntRange(at+1, last).Draw(t, "other")
				lines[at], lines[other] = lines[other], lines[at]
			case "cut":
				lines = append(lines[:at], lines[at][:column])
			}
			if forged {
				lines = rechain(id, lines)
			}
			if bytes.Equal(bytes.Join(lines, nil), before) {
				t.Skip("two records that differ only in their ids changed places")
			}
			return lines
		})
		report, err := NewReader(dir).Verify(t.Context(), VerifyOptions{Keys: localKeys(t, dir), Heads: heads})
		if err != nil && strings.Contains(err.Error(), "newer mqgate") {
			return // the edit hit the format's number, and nothing is called whole
		}
		check(t, err)
		if !slices.ContainsFunc(report.Problems, func(p Problem) bool {
			// A copy right before its original is found at the second of the two.
			exact := p.Line == at+1 || kind == "insert" && p.Line == at+2
			return strings.HasPrefix(p.File, id.String()) && (exact || forged || heads != nil)
		}) {
			t.Fatalf("%s at line %d of %s: %+v", kind, at+1, id, report.Problems)
		}
	})
}

func wantProblem(t *testing.T, report *Report, text string) {
	t.Helper()
	if !slices.ContainsFunc(report.Problems, func(p Problem) bool { return strings.Contains(p.Message, text) }) {
		t.Errorf("no %q in %+v", text, report.Problems)
	}
}

func TestVerifyFindsMissingAndChangedFiles(t *testing.T) {
	original, segments := threeSegments(t)
	remove := func(i int, ext string) func(folder) {
		return func(f folder) { check(t, os.Remove(f.path(segments[i], ext))) }
	}
	for want, tamper := range map[string]func(folder){
		"segment 1 is missing":       remove(0, compressedExt),
		"segment 2 is missing":       remove(1, compressedExt),
		"after this one are missing": remove(2, plainExt),
		"cannot be read from here": func(f folder) {
			rewrite(t, f.path(segments[1], compressedExt), func(b []byte) []byte { return b[:len(b)-9] })
		},
		"index does not match": func(f folder) {
			rewrite(t, f.indexPath(segments[0]), func(b []byte) []byte { return bytes.Replace(b, []byte(`"latest":"2`), []byte(`"latest":"1`), 1) })
		},
		"archived revision": func(f folder) {
			files, _ := filepath.Glob(filepath.Join(string(f), archiveFolder, "*"))
			check(t, writeCompressed(files[0], func(w io.Writer) error {
				_, err := io.WriteString(w, "other rules")
				return err
			}))
		},
		"holds no segment": func(f folder) {
			remove(0, compressedExt)(f)
			remove(1, compressedExt)(f)
			remove(2, plainExt)(f)
		},
	} {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(original)))
		tamper(folder(dir))
		wantProblem(t, verify(t, dir), want)
	}
}

func TestALogWrittenAnewFailsUnderTheTrueKeyOrHead(t *testing.T) {
	genuine, _ := threeSegments(t)
	forged, _ := threeSegments(t)
	wantProblem(t, verify(t, forged, verifyWhole(t, genuine).Head), "does not reach the given head")
	report, err := NewReader(forged).Verify(t.Context(), VerifyOptions{Keys: localKeys(t, genuine)})
	check(t, err)
	wantProblem(t, report, "not among the trusted keys")
}

func TestARunningLogChangesOverToANewKey(t *testing.T) {
	dir := t.TempDir()
	log := openLog(t, Options{Dir: dir})
	oldKeys := localKeys(t, dir)
	key, err := RotateKey(log.options.KeyPath())
	check(t, err)
	eventually(t, "the new key signs", func() bool {
		appendPops(t, log, 1)
		uses := verifyWhole(t, dir).Keys
		return len(uses) == 2 && uses[1].Key == Fingerprint(key)
	})
	report, err := log.Reader().Verify(t.Context(), VerifyOptions{Keys: oldKeys})
	check(t, err)
	wantProblem(t, report, Fingerprint(key))
}

func TestRetentionIsRecordedAndKeepsWhatLaterDecisionsNeed(t *testing.T) {
	for _, tampered := range []bool{false, true} {
		dir, segments := threeSegments(t)
		oldHead := verifyWhole(t, dir).Head
		log := openLog(t, Options{Dir: dir, Retention: time.Hour})
		awaitPacked(t, dir)
		kept := appendPops(t, log, 2)
		check(t, log.expire(t.Context(), time.Now()))
		if got := verifyWhole(t, dir).Segments; got != 4 {
			t.Fatalf("%d segments are left before their time", got)
		}
		if tampered {
			editSegment(t, dir, segments[0], func(lines [][]byte) [][]byte { return slices.Delete(lines, 5, 6) })
		}
		check(t, log.expire(t.Context(), time.Now().Add(time.Hour+time.Second)))
		if tampered {
			wantProblem(t, verify(t, dir), "had been changed")
			continue
		}
		if report := verifyWhole(t, dir, oldHead); report.Segments != 1 || report.DeletedThrough != oldHead.ID {
			t.Errorf("%+v", report)
		}
		if got := idsOf(records(t, dir, Filter{})); !slices.Equal(got, kept) {
			t.Errorf("got %v, want %v", got, kept)
		}
		history, err := log.Reader().History(t.Context())
		check(t, err)
		live, err := history.LiveAt(time.Now())
		check(t, err)
		if content, err := history.Content(ArchiveRevision, live.Revision); string(content) != "rules" {
			t.Errorf("%q, %v", content, err)
		}
	}
}

// A start signs whatever it finds unsigned, so none of that may excuse missing segments.
func TestARestartDoesNotSignAwayTheOldSegments(t *testing.T) {
	forgeNote := func(links *chain, note Note, moment time.Time) []byte {
		_, fields := splitLine(append([]byte("{"), append(note.encode(), '}')...))
		return links.appendLine(nil, append(new(clock).appendTime(nil, moment), fields[:len(fields)-1]...))
	}
	remove := func(t *testing.T, dir string, segments []segmentID) {
		for _, id := range segments {
			check(t, os.Remove(folder(dir).path(id, compressedExt)))
		}
	}
	t.Run("a forged record of retention", func(t *testing.T) {
		dir, segments := threeSegments(t)
		var head Head
		editSegment(t, dir, segments[2], func(lines [][]byte) [][]byte {
			header, err := parseHeader(lines[0])
			check(t, err)
			head = header.Previous
			links := newChain(segments[2])
			for _, line := range lines[:2] {
				links.follow(line[:len(line)-1])
			}
			return append(lines[:2], forgeNote(&links, Note{Type: TypeRetention, Retention: &Retention{Through: head, Before: time.Now().Add(time.Hour)}}, time.Now()))
		})
		check(t, openLog(t, Options{Dir: dir}).Close())
		remove(t, dir, segments[:2])
		wantProblem(t, verify(t, dir, head), "no signed record says that retention deleted them")
	})
	t.Run("a backdated segment", func(t *testing.T) {
		dir, segments := threeSegments(t)
		head, forged := verifyWhole(t, dir).Head, segmentID{number: 4}
		links := newChain(forged)
		header := forgeNote(&links, Note{Type: TypeSegment, Segment: &Header{format, head}}, time.Now().Add(-48*time.Hour))
		check(t, os.WriteFile(folder(dir).path(forged, plainExt), header, 0o600))
		remove(t, dir, segments[:2])
		log := openLog(t, Options{Dir: dir, Retention: time.Hour})
		eventually(t, "retention has deleted the last true segment", func() bool {
			left, _, _ := folder(dir).segments()
			return len(left) > 0 && left[0] == forged
		})
		check(t, log.Close())
		wantProblem(t, verify(t, dir, head), "header's checkpoint was removed")
	})
}
