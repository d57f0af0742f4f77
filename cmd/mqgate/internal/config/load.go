package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/source"
)

// Load reads the configuration at path. Its error is an [*Error].
func Load(path string) (*Config, error) {
	return new(loader).load(path)
}

// Inspect is [Load] for commands that serve nothing. It reads no secret from
// the environment or from a file, so it works without access to them. Such
// secrets reveal "", and such users cannot log in.
func Inspect(path string) (*Config, error) {
	return (&loader{skipSecrets: true}).load(path)
}

// InspectData is [Inspect] for a command that reads stored data. It also reads
// cluster.postgres_url, wherever that is kept.
func InspectData(path string) (*Config, error) {
	return (&loader{skipSecrets: true, except: "postgres_url"}).load(path)
}

// Error lists the faults of a configuration, one a line.
type Error struct {
	Faults []error
	// Sources is what was found before loading failed. A change there may mend it.
	Sources Sources
}

func (e *Error) Error() string   { return errors.Join(e.Faults...).Error() }
func (e *Error) Unwrap() []error { return e.Faults }

const maxFaults = 20

type loader struct {
	skipSecrets bool
	// except names the one secret that is read all the same.
	except string
	// drafts stand in for files on disk, by the paths in [file].
	drafts map[string][]byte
	// previous holds the files that a running server was loaded from.
	previous map[string]Secret

	config   Config
	contents identity.Contents
	files    []*file
	// top is the top level of the main file.
	top *section
	// vocabulary holds the keys that each section knows.
	vocabulary map[string][]string
	faults     []error
}

func (l *loader) load(path string) (*Config, error) {
	l.config.Path, l.config.Sources.texts, l.vocabulary = path, make(map[string]Secret), make(map[string][]string)
	l.read(path)
	slices.Sort(l.config.Sources.Files)
	l.config.Sources.Files = slices.Compact(l.config.Sources.Files)
	if len(l.faults) == 0 {
		directory, err := identity.NewDirectory(l.contents)
		if err == nil {
			config := l.config // a copy, so that the parsed files can be freed
			config.Directory = directory
			return &config, nil
		}
		l.fail(err)
	}
	slices.SortStableFunc(l.faults, func(a, b error) int {
		first, second := positionOf(a), positionOf(b)
		return cmp.Or(cmp.Compare(first.File, second.File), cmp.Compare(first.Line, second.Line))
	})
	if l.gaveUp() {
		l.faults = append(l.faults, fmt.Errorf("stopped after %d faults", maxFaults))
	}
	return nil, &Error{Faults: l.faults, Sources: l.config.Sources}
}

func (l *loader) read(path string) {
	if l.top = l.openMain(path); l.top == nil {
		return
	}
	tops := []*section{l.top}
	included, complete := l.openIncluded()
	// Without one of its files, the rest would be full of faults that are none.
	if !complete {
		return
	}
	tops = append(tops, included...)
	l.readGeneral(l.top)
	l.readEntries(tops)
	l.readListeners(l.top)
	// The main file goes last, to leave its keys in the vocabulary.
	for _, top := range slices.Backward(tops) {
		top.close()
	}
}

func (l *loader) fail(fault error) {
	if !l.gaveUp() {
		l.faults = append(l.faults, fault)
	}
}

func (l *loader) gaveUp() bool { return len(l.faults) >= maxFaults }

func positionOf(err error) source.Position {
	if located, ok := errors.AsType[*source.Error](err); ok {
		return located.Position
	}
	return source.Position{}
}
