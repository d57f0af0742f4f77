package watch

import (
	"encoding/binary"
	"maps"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// notifier listens to inotify. It does so directly because fsnotify does not
// pass on that a writer has closed its file. If the system refuses a watch,
// polling still finds the change.
type notifier struct {
	// fd is negative if the system refused it, and after close.
	fd      int
	buffer  []byte
	folders map[string]int
	// complete is whether every folder is watched.
	complete bool
	entries  map[entry]*activity
}

// entry is a name in a watched folder.
type entry struct {
	watch int
	name  string
}

type activity struct {
	writes uint64
	// watched is false for a neighbour of the set's files, such as a log.
	watched bool
	// created and written say what happened since the file was last closed.
	created, written bool
	at               time.Time
}

const (
	events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE |
		unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_EXCL_UNLINK
	// abandonedAfter keeps a writer that never closes its file from holding up every other change.
	abandonedAfter = 30 * time.Second
)

func newNotifier() *notifier {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		fd = -1
	}
	return &notifier{fd: fd, buffer: make([]byte, 64<<10), entries: make(map[entry]*activity)}
}

func (n *notifier) close() {
	_ = unix.Close(n.fd)
	n.fd = -1
}

// drain takes in the events so far, and reports whether the set may have changed.
func (n *notifier) drain() (hinted bool) {
	for {
		size, err := unix.Read(n.fd, n.buffer)
		if err != nil || size <= 0 {
			return hinted
		}
		// An event is its watch, mask, cookie and name's length, and then the name.
		for rest := n.buffer[:size]; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			at := entry{int(binary.NativeEndian.Uint32(rest)), unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end])}
			hinted = n.note(at, binary.NativeEndian.Uint32(rest[4:])) || hinted
			rest = rest[end:]
		}
		if size < len(n.buffer)/2 {
			return hinted
		}
	}
}

func (n *notifier) note(at entry, mask uint32) (hinted bool) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		// A close may be among the events that were lost.
		clear(n.entries)
		return true
	}
	seen := n.activityOf(at)
	seen.at = time.Now()
	switch {
	case mask&unix.IN_MODIFY != 0:
		seen.writes++
		seen.written = true
	case mask&unix.IN_CREATE != 0:
		seen.created = true
	case mask&unix.IN_ATTRIB == 0:
		seen.created, seen.written = false, false
	}
	return seen.watched || mask&(unix.IN_MODIFY|unix.IN_CLOSE_WRITE) == 0
}

func (n *notifier) activityOf(at entry) *activity {
	if n.entries[at] == nil {
		n.entries[at] = new(activity)
	}
	return n.entries[at]
}

func (n *notifier) entryOf(f file) entry {
	return entry{n.folders[filepath.Dir(f.target)], filepath.Base(f.target)}
}

// stamp listens to a snapshot's folders from now on, and adds what was heard of its files.
func (n *notifier) stamp(state snapshot) snapshot {
	n.follow(state.folders)
	for _, seen := range n.entries {
		seen.watched = false
	}
	for path, f := range state.files {
		seen := n.activityOf(n.entryOf(f))
		seen.watched, f.writes = true, seen.writes
		state.files[path] = f
	}
	maps.DeleteFunc(n.entries, func(_ entry, seen *activity) bool {
		return !seen.watched && time.Since(seen.at) > abandonedAfter
	})
	return state
}

func (n *notifier) follow(folders map[string]bool) {
	before, wanted := n.folders, make(map[int]bool)
	n.folders, n.complete = make(map[string]int, len(folders)), true
	for folder := range folders {
		if watch, err := unix.InotifyAddWatch(n.fd, folder, events); err == nil {
			n.folders[folder], wanted[watch] = watch, true
		} else {
			n.complete = false
		}
	}
	for _, watch := range before {
		if !wanted[watch] {
			_, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) // it may be gone with its folder
		}
	}
}

// writing reports whether someone has begun to write one of the files, and not closed it.
func (n *notifier) writing(state snapshot) bool {
	for _, f := range state.files {
		// A hard link is created too, but whole, and nobody closes it.
		seen := n.activityOf(n.entryOf(f))
		if (seen.written || seen.created && f.info.Size() == 0) && time.Since(seen.at) < abandonedAfter {
			return true
		}
	}
	return false
}

// pollInterval spaces out costly scans, as long as inotify covers the time between.
func (n *notifier) pollInterval(scanTook time.Duration) time.Duration {
	const smallSet, restPerWork = 500, 200
	if !n.complete || len(n.entries) < smallSet {
		return pollEvery
	}
	return min(max(pollEvery, scanTook*restPerWork), time.Minute)
}
