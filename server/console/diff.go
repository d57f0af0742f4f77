package console

import (
	"maps"
	"slices"

	"github.com/aymanbagabas/go-udiff"
)

// fileDiff is how one file changed. Its lines have their numbers in the new text.
type fileDiff struct {
	File           string
	Added, Removed int
	Lines          []sourceLine
	// Cut is whether there is more than the lines show.
	Cut bool
}

const maxDiffLines = 1500

func diffFiles(before, after map[string]string, context int) (diffs []fileDiff, err error) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before[name] == after[name] {
			continue
		}
		unified, err := udiff.ToUnifiedDiff(name, name, before[name], udiff.Lines(before[name], after[name]), context)
		if err != nil {
			return nil, err
		}
		diff, shift := fileDiff{File: name}, 0
		for i, hunk := range unified.Hunks {
			if i > 0 {
				diff.add(0, "gap", "")
			}
			diff.addHunk(hunk, max(hunk.FromLine, 1)+shift)
			shift = diff.Added - diff.Removed
		}
		diffs = append(diffs, diff)
	}
	return diffs, nil
}

func (d *fileDiff) addHunk(hunk *udiff.Hunk, number int) {
	for _, line := range hunk.Lines {
		switch line.Kind {
		case udiff.Delete:
			d.Removed++
			d.add(0, "removed", line.Content)
			continue
		case udiff.Insert:
			d.Added++
			d.add(number, "added", line.Content)
		default:
			d.add(number, "", line.Content)
		}
		number++
	}
}

func (d *fileDiff) add(number int, class, text string) {
	if d.Cut = len(d.Lines) == maxDiffLines; !d.Cut {
		line := newSourceLine(number, text)
		line.Class = class
		d.Lines = append(d.Lines, line)
	}
}
