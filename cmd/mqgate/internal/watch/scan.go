package watch

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// snapshot is the state of a set's files. One that is missing or out of reach is left out.
type snapshot struct {
	files map[string]file
	// folders are where a change to the set would show.
	folders map[string]bool
}

type file struct {
	info fs.FileInfo
	// target is the path after following a link.
	target string
	// writes counts those that were heard of. It shows one that kept size and time.
	writes uint64
}

func (s snapshot) equal(other snapshot) bool {
	return maps.EqualFunc(s.files, other.files, func(a, b file) bool {
		return os.SameFile(a.info, b.info) && a.info.Size() == b.info.Size() && a.info.Mode() == b.info.Mode() &&
			a.info.ModTime().Equal(b.info.ModTime()) && a.target == b.target && a.writes == b.writes
	})
}

// Stamp is what stat says of a set's files at one time.
type Stamp struct{ state snapshot }

// StampOf looks at a set now.
func StampOf(set Set) Stamp { return Stamp{scan(set)} }

// Equal reports whether no file was written, added or removed between two stamps.
func (s Stamp) Equal(other Stamp) bool { return s.state.equal(other.state) }

func scan(set Set) snapshot {
	s := snapshot{files: make(map[string]file), folders: make(map[string]bool)}
	for _, path := range set.Files {
		s.add(path)
	}
	for _, glob := range set.Globs {
		// A malformed pattern matches nothing.
		folders, _ := filepath.Glob(filepath.Dir(glob))
		for _, folder := range folders {
			s.folders[folder] = true
		}
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			if !hidden(path) || hidden(glob) {
				s.add(path)
			}
		}
	}
	for _, tree := range set.Trees {
		s.addTree(filepath.Clean(tree), nil)
	}
	return s
}

func hidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

// add notes a file. If the path leads to a folder, it returns that instead.
func (s snapshot) add(path string) (folder fs.FileInfo) {
	s.folders[filepath.Dir(path)] = true
	target := path
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if target, err = filepath.EvalSymlinks(path); err == nil {
			info, err = os.Stat(target)
		}
	}
	switch {
	case err != nil:
	case info.IsDir():
		return info
	case info.Mode().IsRegular():
		s.folders[filepath.Dir(target)] = true
		s.files[path] = file{info: info, target: target}
	}
	return nil
}

func (s snapshot) addTree(path string, above []fs.FileInfo) {
	folder := s.add(path)
	if folder == nil || slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, folder) }) {
		return
	}
	s.folders[path] = true
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if !hidden(entry.Name()) {
			s.addTree(filepath.Join(path, entry.Name()), append(above, folder))
		}
	}
}
