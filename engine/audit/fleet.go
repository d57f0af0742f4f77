package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Place is a record in each of a fleet's logs, written as ids between commas.
// It lies before the start of any log that it has no record of.
type Place string

// ParsePlace reads a place, or nothing.
func ParsePlace(text string) (Place, error) {
	for part := range strings.FieldsFuncSeq(text, isComma) {
		if _, err := ParseID(part); err != nil {
			return "", err
		}
	}
	return Place(text), nil
}

func isComma(r rune) bool { return r == ',' }

func (p Place) with(id ID) Place {
	return Place(strings.Trim(string(p)+","+id.String(), ","))
}

// in returns the place's record among a log's segments, or the zero ID.
func (p Place) in(segments []segmentID) ID {
	for part := range strings.FieldsFuncSeq(string(p), isComma) {
		if id, err := ParseID(part); err == nil && slices.Contains(segments, id.segment) {
			return id
		}
	}
	return ID{}
}

// Fleet reads the logs of several nodes as a [Reader] reads one, merged by time.
// It is safe for concurrent use.
type Fleet struct {
	own   *Reader
	depot Depot
	// shipped holds a *Reader for each name, with the indexes that it has read.
	shipped sync.Map
}

// NewFleet reads this host's log, which is ahead of its copy, and the others
// from the depot. Without a depot it is a fleet of one.
func NewFleet(own *Reader, depot Depot) *Fleet { return &Fleet{own: own, depot: depot} }

// ownName is the name of this host's log in the depot, or "" if it has none that can be read.
func (f *Fleet) ownName() (name string, present bool) {
	dir, _ := f.own.dir.(folder)
	name, err := dir.name()
	if name == "" && err == nil {
		segments, _, _ := dir.list()
		return "", len(segments) > 0
	}
	return name, name != ""
}

// logs returns a reader for each log, also with an error about those that are missing.
func (f *Fleet) logs(ctx context.Context) (logs []*Reader, err error) {
	if f.depot == nil {
		return []*Reader{f.own}, nil
	}
	ownName, present := f.ownName()
	if present {
		logs = append(logs, f.own)
	}
	names, err := f.depot.Logs(ctx)
	if err != nil {
		return logs, fmt.Errorf("%w: %w", ErrDepot, err)
	}
	for _, name := range names {
		if name != ownName {
			cached, _ := f.shipped.LoadOrStore(name, &Reader{dir: shippedLog{f.depot, name}})
			reader, _ := cached.(*Reader)
			logs = append(logs, reader)
		}
	}
	return logs, nil
}

// share is one log's part of a question to the fleet.
type share struct {
	*Reader
	filter Filter
}

// shares gives each log that can match its own bounds. A bound that is one
// record counts as a place. The shares hold also with an error about the others.
func (f *Fleet) shares(ctx context.Context, filter Filter) (shares []share, err error) {
	logs, err := f.logs(ctx)
	from, to, only := filter.From.with(filter.After), filter.To.with(filter.Through), Place(filter.ID.String())
	for _, log := range logs {
		own := filter
		if from+to+only != "" {
			segments, listErr := log.segmentsFor(Filter{})
			own.After, own.Through = from.in(segments), to.in(segments)
			if err = errors.Join(err, listErr); listErr != nil || to != "" && own.Through.IsZero() || only != "" && only.in(segments).IsZero() {
				continue
			}
		}
		shares = append(shares, share{log, own})
	}
	return shares, err
}

// Find returns the record with an id. It needs no depot for one of this host's.
func (f *Fleet) Find(ctx context.Context, id ID) (*Record, error) {
	if record, err := f.own.Find(ctx, id); err == nil || f.depot == nil {
		return record, err
	}
	shares, err := f.shares(ctx, Filter{ID: id})
	if len(shares) > 0 {
		return shares[0].Find(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("record %s is %w; one of another node can take ten seconds to arrive", id, ErrNotFound)
}

// End returns the last record so far of each log, also with an error about the others.
func (f *Fleet) End(ctx context.Context) (Place, error) { return f.EndAt(ctx, ID{}) }

// EndAt is [Fleet.End] for a caller that has just written a record of this host's log.
func (f *Fleet) EndAt(ctx context.Context, own ID) (end Place, err error) {
	logs, err := f.logs(ctx)
	for _, log := range logs {
		if log == f.own && !own.IsZero() {
			end = end.with(own)
			continue
		}
		id, logErr := log.End(ctx)
		end, err = end.with(id), errors.Join(err, logErr)
	}
	return end, err
}

// History holds what went live on any node.
func (f *Fleet) History(ctx context.Context) (*History, error) {
	logs, err := f.logs(ctx)
	if err != nil {
		return nil, err
	}
	if len(logs) == 1 {
		return logs[0].History(ctx)
	}
	all := &History{files: map[archiveKey]archivedFile{}}
	// Backwards, so that a file is read from this host's folder if it is there.
	for _, log := range slices.Backward(logs) {
		history, err := log.History(ctx)
		if err != nil {
			return nil, err
		}
		all.Live = append(all.Live, history.Live...)
		maps.Copy(all.files, history.files)
		all.names = append(history.names, all.names...)
	}
	slices.SortStableFunc(all.Live, func(a, b Live) int { return a.Time.Compare(b.Time) })
	return all, nil
}
