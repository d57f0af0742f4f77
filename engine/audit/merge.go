package audit

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"
)

// Records is [Reader.Records] for all the logs. Each log's records keep their order.
func (f *Fleet) Records(ctx context.Context, filter Filter) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		switch shares, err := f.shares(ctx, filter); {
		case err != nil:
			yield(nil, err)
		case len(shares) == 1:
			shares[0].Records(ctx, shares[0].filter)(yield)
		default:
			mergeRecords(ctx, shares, yield)
		}
	}
}

func mergeRecords(ctx context.Context, shares []share, yield func(*Record, error) bool) {
	type head struct {
		next   func() (*Record, error, bool)
		record *Record // nil at the end
	}
	advance := func(h *head) bool {
		for {
			record, err, _ := h.next()
			if h.record = record; err == nil {
				return true
			}
			if !yield(nil, err) {
				return false
			}
		}
	}
	heads := make([]*head, len(shares))
	for i, s := range shares {
		next, stop := iter.Pull2(s.Records(ctx, s.filter))
		defer stop()
		if heads[i] = (&head{next: next}); !advance(heads[i]) {
			return
		}
	}
	for {
		if heads = slices.DeleteFunc(heads, func(h *head) bool { return h.record == nil }); len(heads) == 0 {
			return
		}
		oldest := slices.MinFunc(heads, func(a, b *head) int { return a.record.Time.Compare(b.record.Time) })
		if !yield(oldest.record, nil) || !advance(oldest) {
			return
		}
	}
}

// Newest is [Reader.Newest] for all the logs.
func (f *Fleet) Newest(ctx context.Context, filter Filter, limit int) ([]*Record, error) {
	shares, err := f.shares(ctx, filter)
	if err != nil {
		return nil, err
	}
	lists := make([][]*Record, len(shares))
	for i, s := range shares {
		var logErr error
		lists[i], logErr = s.Newest(ctx, s.filter, limit)
		err = errors.Join(err, logErr)
	}
	return takeNewest(lists, limit), err
}

// takeNewest merges lists that have the newest first, and leaves the rest in them.
func takeNewest(lists [][]*Record, limit int) (taken []*Record) {
	for len(taken) < limit {
		newest := -1
		for i, list := range lists {
			if len(list) > 0 && (newest < 0 || !list[0].Time.Before(lists[newest][0].Time)) {
				newest = i
			}
		}
		if newest < 0 {
			break
		}
		taken, lists[newest] = append(taken, lists[newest][0]), lists[newest][1:]
	}
	return taken
}

// FleetFindings are the result of a search of all the logs.
type FleetFindings struct {
	Findings
	// Next is the To of the search that goes on from here, or "" if nothing is left.
	Next Place
}

// Search is [Reader.Search] for all the logs, which share the budget. What
// cannot be had from the depot is passed over, like damage.
func (f *Fleet) Search(ctx context.Context, search Search) (*FleetFindings, error) {
	shares, err := f.shares(ctx, search.Filter)
	if err != nil && !errors.Is(err, ErrDepot) {
		return nil, err
	}
	all, sum := &FleetFindings{Findings: Findings{Damage: err}}, newActivitySum()
	lists, next := make([][]*Record, len(shares)), make([]ID, len(shares))
	search.Budget /= time.Duration(max(len(shares), 1))
	for i, s := range shares {
		search.Filter = s.filter
		found, err := s.Search(ctx, search)
		if errors.Is(err, ErrDepot) {
			all.Damage = err
			continue
		} else if err != nil {
			return nil, err
		}
		lists[i], next[i], all.Damage = found.Records, found.Next, cmp.Or(all.Damage, found.Damage)
		if found.StoppedAt.After(all.StoppedAt) {
			all.StoppedAt = found.StoppedAt
		}
		if search.Count {
			sum.add(&digest{Minutes: found.Activity.Periods, Causes: found.Activity.Causes})
		}
	}
	all.Records = takeNewest(lists, search.Limit)
	for i, rest := range lists {
		if len(rest) > 0 {
			next[i] = rest[0].ID
		}
		all.Next = all.Next.with(next[i])
	}
	if search.Count {
		all.Activity = sum.finish()
	}
	return all, nil
}

// newLogsEvery is how often a follower looks for nodes that have joined.
const newLogsEvery = 2 * time.Second

// Follow is [Reader.Follow] for all the logs, in the order in which their records
// arrive. It outlasts an outage of the depot, and misses nothing for it.
func (f *Fleet) Follow(ctx context.Context, filter Filter) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		var followers sync.WaitGroup
		defer followers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		news, followed := make(chan arrival, readAhead), map[*Reader]bool{}
		for look := time.After(0); ; {
			select {
			case <-ctx.Done():
				return
			case a := <-news:
				if !yield(a.record, a.err) {
					return
				}
			case <-look:
				shares, err := f.shares(ctx, filter)
				if err != nil && ctx.Err() == nil && !yield(nil, err) {
					return
				}
				for _, s := range shares {
					if !followed[s.Reader] {
						followed[s.Reader] = true
						followers.Go(func() { s.follow(ctx, news) })
					}
				}
				look = time.After(newLogsEvery)
			}
		}
	}
}

type arrival struct {
	record *Record
	err    error
}

func (s share) follow(ctx context.Context, news chan<- arrival) {
	for ; ctx.Err() == nil; pause(ctx) {
		for record, err := range s.Follow(ctx, s.filter) {
			if errors.Is(err, ErrDepot) {
				break // Going on would skip the rest of the segment.
			}
			if err == nil {
				record, s.filter.After = record.Clone(), record.ID
			}
			select {
			case news <- arrival{record, err}:
			case <-ctx.Done():
			}
		}
	}
}
