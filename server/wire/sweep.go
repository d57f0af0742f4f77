package wire

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
)

const (
	// listingLag is how long a new connection may take to show in the broker's list.
	listingLag = 500 * time.Millisecond
	// closingLimit is how long a connection may take to go, before it is judged again.
	closingLimit = 30 * time.Second
	// closingWorkers is how many connections are being closed at a time.
	closingWorkers = 16

	// closeMethod and closeEnforcer mark the record of a closing, whose path is the connection's name.
	closeMethod, closeEnforcer = "CLOSE", "mqgate"
	closeReason                = "access was revoked"
)

// sweeper is what one goroutine keeps from sweep to sweep.
type sweeper struct {
	*Revoker
	// surveyed is when, and in which state, own and consumers were read.
	surveyed   time.Time
	surveyedIn *engine.State
	own        []string
	// consumers has the queues of each connection.
	consumers map[string][]string
	// closed has when each connection was told to go, while it is still listed.
	closed map[string]time.Time
}

// sweep judges again what each connection may be relying on.
func (s *sweeper) sweep(ctx context.Context, state *engine.State) error {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	// What is remembered can be acted on even if the survey fails.
	surveyErr := s.survey(ctx, state)
	start := time.Now()
	live, err := s.list(ctx, state)
	if err != nil {
		return err
	}
	s.memory.follow(live, start)

	review := review{state: state, live: live, consumers: s.consumers, fingerprint: s.fingerprint, settled: start.Add(-listingLag)}
	review.all(s.memory.copy())
	if review.unsettled {
		s.due.Store(true)
	}
	if err := s.close(ctx, &review); err != nil {
		return err
	}
	for _, p := range review.cleared {
		s.memory.clear(p, review.settled)
	}
	for user, fingerprints := range review.loggedOut {
		s.memory.logOut(user, fingerprints, review.settled)
	}
	return surveyErr
}

// survey reads what is dearer to list than the connections.
func (s *sweeper) survey(ctx context.Context, state *engine.State) error {
	if s.surveyedIn == state && time.Since(s.surveyed) < slowPeriod {
		return nil
	}
	start := time.Now()
	own, ownErr := s.options.Broker.OwnUsers(ctx)
	consumers, _, consumersErr := s.options.Broker.Consumers(ctx)
	if err := errors.Join(ownErr, consumersErr); err != nil {
		return err
	}
	own = slices.DeleteFunc(own, func(name string) bool { return name == s.options.Account })
	if slices.Sort(own); len(own) > 0 && !slices.Equal(own, s.own) {
		s.options.Log.WarnContext(ctx, "RabbitMQ has users of its own, who pass by the policy", "count", len(own), "some", own[:min(len(own), 10)])
	}
	s.surveyed, s.surveyedIn, s.own, s.consumers = start, state, own, map[string][]string{}
	for _, consumer := range consumers {
		s.consumers[consumer.Connection] = append(s.consumers[consumer.Connection], consumer.Queue)
	}
	return nil
}

// list returns the connections that are mqgate's to judge, and are not closing.
func (s *sweeper) list(ctx context.Context, state *engine.State) (map[place][]topology.Connection, error) {
	connections, err := s.options.Broker.Connections(ctx)
	if err != nil {
		return nil, err
	}
	live, closing := map[place][]topology.Connection{}, map[string]time.Time{}
	for _, c := range connections {
		// A client that comes back from the same port has the same name.
		if told, found := s.closed[c.Name]; found && time.Since(told) < closingLimit && s.memory.admitted(placeOf(c)).Before(told) {
			closing[c.Name] = told
		} else if s.answersFor(state, c.User) {
			live[placeOf(c)] = append(live[placeOf(c)], c)
		}
	}
	s.closed = closing
	return live, nil
}

// answersFor reports whether the broker got a user from mqgate. It takes on
// those whom another node has let in, and leaves any other backend's alone.
func (s *sweeper) answersFor(state *engine.State, name string) bool {
	if name == s.options.Account {
		return false
	}
	user := state.Directory.User(name)
	if _, own := slices.BinarySearch(s.own, name); !s.memory.knows(name) && (user == nil || own || s.surveyedIn == nil) {
		return false
	}
	if user != nil && !s.memory.hasPassword(name) {
		s.memory.logIn(name, s.fingerprint(user), time.Time{})
	}
	return true
}

// close ends the connections that a review has found, and records each.
func (s *sweeper) close(ctx context.Context, r *review) error {
	var closing errgroup.Group
	closing.SetLimit(closingWorkers)
	failures, told := make([]error, len(r.verdicts)), time.Now()
	for i, v := range r.verdicts {
		closing.Go(func() error {
			failures[i] = s.options.Broker.Disconnect(ctx, v.connection.Name, closeReason)
			return failures[i]
		})
	}
	err := closing.Wait()
	for i, v := range r.verdicts {
		if failures[i] == nil {
			s.closed[v.connection.Name] = told
			delete(s.consumers, v.connection.Name)
			s.record(ctx, r, v)
		}
	}
	return err
}

// record comes after the closing, which a full disk must not hold up.
func (s *sweeper) record(ctx context.Context, r *review, v verdict) {
	c := v.connection
	attributes := []any{"user", c.User, "vhost", c.Vhost, "connection", c.Name}
	if q, err := r.ask(v.user, c.Vhost, c.Address, v.answer); err == nil {
		q.Method, q.Path, q.Enforcer = closeMethod, c.Name, closeEnforcer
		if v.user == nil {
			q.Claimed = (&identity.Principal{Kind: identity.KindUser, Name: c.User}).String()
		}
		ruling := s.options.Gate.Judge(r.state, q, v)
		attributes = append(attributes, "reasons", ruling.Reasons)
		if !ruling.ID.IsZero() {
			attributes = append(attributes, "decision", string(ruling.ID.AppendTo(nil)))
		}
	}
	s.options.Log.InfoContext(ctx, "closed a connection whose access was revoked", attributes...)
}
