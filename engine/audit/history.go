package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"
)

// History is what the log had noted of revisions, directories and sets of names
// when it was read, and signed as it noted it. It is safe for concurrent use.
type History struct {
	// Live lists every pair that went live, oldest first.
	Live []Live

	files map[archiveKey]archivedFile
	// names finds each log's sets of names, by version. They can be millions, so it does that on first use.
	names []func() (map[string]archivedFile, error)
}

type archivedFile struct {
	in   store
	hash string
}

// History reads the index and the live segment. Keep the result for many
// look-ups, as long as ctx lasts.
func (r *Reader) History(ctx context.Context) (*History, error) {
	h := &History{files: map[archiveKey]archivedFile{}}
	h.names = append(h.names, sync.OnceValues(func() (map[string]archivedFile, error) { return r.archivedNames(ctx) }))
	err := r.eachDigest(ctx, r.indexed, func(d *digest) {
		h.Live = append(h.Live, d.Live...)
		for _, file := range d.Archived {
			if !isNames(file) {
				h.files[archiveKey{file.Kind, file.Version}] = archivedFile{r.dir, file.SHA256}
			}
		}
	})
	slices.SortFunc(h.Live, func(a, b Live) int { return a.ID.Compare(b.ID) })
	h.Live = slices.CompactFunc(h.Live, func(a, b Live) bool { return a.ID == b.ID })
	return h, err
}

func (r *Reader) archivedNames(ctx context.Context) (map[string]archivedFile, error) {
	files := map[string]archivedFile{}
	whole := func(id segmentID) *digest {
		d, _ := readIndex(r.dir, id)
		return d
	}
	return files, r.eachDigest(ctx, whole, func(d *digest) {
		for _, file := range d.Archived {
			if isNames(file) {
				files[file.Version] = archivedFile{r.dir, file.SHA256}
			}
		}
	})
}

// eachDigest passes on each segment's history, from its index if it has one.
func (r *Reader) eachDigest(ctx context.Context, index func(segmentID) *digest, use func(*digest)) error {
	filter := Filter{Types: []Type{TypeLive, TypeArchive, TypeRetention, TypeCheckpoint}}
	segments, err := r.segmentsFor(filter)
	if err != nil {
		return err
	}
	return gather(ctx, segments, func(ctx context.Context, id segmentID) (*digest, error) {
		if d := index(id); d != nil {
			return d, nil
		}
		d := newDigester()
		err := r.eachMatch(ctx, id, filter, d.add)
		return d.finish(), err
	}, func(d *digest) error {
		use(d)
		return nil
	})
}

// LiveAt returns the pair that was live at a moment.
func (h *History) LiveAt(moment time.Time) (Live, error) {
	for _, live := range slices.Backward(h.Live) {
		if !live.Time.After(moment) {
			return live, nil
		}
	}
	err := fmt.Errorf("what was live at %s is %w", moment.UTC().Format(time.RFC3339), ErrNotFound)
	if len(h.Live) > 0 {
		err = fmt.Errorf("%w, which starts at %s", err, h.Live[0].Time.Format(timeLayout))
	}
	return Live{}, err
}

// Versions lists those of a kind that are archived, in no order.
func (h *History) Versions(kind ArchiveKind) (versions []string) {
	for key := range h.files {
		if key.kind == kind {
			versions = append(versions, key.version)
		}
	}
	return versions
}

// Content returns what was given to [Log.Archive], checked against the hash in the log.
func (h *History) Content(kind ArchiveKind, version string) ([]byte, error) {
	file, ok := h.files[archiveKey{kind, version}]
	if !ok {
		return nil, fmt.Errorf("%s %q is %w", kind, version, ErrNotFound)
	}
	return file.read()
}

func (f archivedFile) read() ([]byte, error) {
	var content bytes.Buffer
	if err := copyArchived(&content, f.in, f.hash); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

func (h *History) namesFile(version string) (archivedFile, error) {
	for _, find := range h.names {
		files, err := find()
		if file, found := files[version]; found || err != nil {
			return file, err
		}
	}
	return archivedFile{}, fmt.Errorf("%s %q is %w", archiveNames, version, ErrNotFound)
}

// Names returns the sorted set that was given to [Log.ArchiveNames].
func (h *History) Names(version string) ([]string, error) {
	newest, err := h.namesFile(version)
	if err != nil {
		return nil, err
	}
	content, err := newest.read()
	if err != nil {
		return nil, err
	}
	// From the newest difference back, the first word on a name is the last.
	present := map[string]bool{}
	for {
		var file difference
		if err := json.Unmarshal(content, &file); err != nil {
			return nil, fmt.Errorf("names %q: %w", version, err)
		}
		if file.Format > format {
			return nil, fmt.Errorf("names %q: %w", version, newerFormat(file.Format))
		}
		for i, name := range slices.Concat(file.Added, file.Removed) {
			if _, known := present[name]; !known {
				present[name] = i < len(file.Added)
			}
		}
		if file.Base == "" {
			break
		}
		if content, err = (archivedFile{newest.in, file.Base}).read(); err != nil {
			return nil, err
		}
	}
	names := make([]string, 0, len(present))
	for name, is := range present {
		if is {
			names = append(names, unmarkBytes(name))
		}
	}
	slices.Sort(names)
	return names, nil
}
