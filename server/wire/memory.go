package wire

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/input"
)

const (
	// Past these numbers of answers, for one visit or for all, a visit only
	// remembers that it has forgotten some.
	maxVisitAnswers = 10_000
	maxAnswers      = 100_000
	// maxAddresses is for all visits together.
	maxAddresses = 200_000

	// An address stays for this long without a connection in the broker's list.
	addressGrace = 2 * time.Second
	// A client has ten seconds between its login and the opening of a vhost.
	loginGrace = 15 * time.Second
	// lateOpening stands among a user's fingerprints for the clients that gave a revoked
	// password and were not listed yet. Its time is when the last of them must have opened.
	lateOpening = "late opening"
)

// answer is a question that was allowed, without its user, vhost and address.
type answer struct {
	About      subject
	Action     identity.Action
	Kind       input.Kind
	Name       string
	RoutingKey string
	// Forgotten stands for the answers that there was no room for. It names the
	// rules that they were given under, and holds for as long as those do.
	Forgotten string
}

func (a answer) describe(q *engine.Question, state *engine.State) (err error) {
	if q.Objects, q.RoutingKey = q.Objects[:0], a.RoutingKey; a.Kind != "" {
		q.Objects = append(q.Objects, engine.Object{Action: a.Action, Kind: a.Kind, Name: a.Name})
	}
	q.Route, err = a.About.route(state)
	return err
}

// visit is a user in a vhost: all that RabbitMQ's questions tell of a connection.
type visit struct{ user, vhost string }

// session is what a visit's connections may be relying on.
type session struct {
	addresses map[netip.Addr]presence
	// answers has the last time that each was given.
	answers map[answer]time.Time
}

// presence is a visit's connections from one address.
type presence struct {
	// Since is a time before which none of them got an answer.
	Since time.Time
	// Admitted is when the last of them opened, as far as this node knows.
	Admitted time.Time
}

// memory is what the broker was told about the users who may still be connected.
type memory struct {
	mu sync.Mutex
	// logins has for each user the fingerprints of the passwords that were
	// accepted, each with its last time.
	logins   map[string]map[string]time.Time
	sessions map[visit]*session
	// answers and addresses count those of all sessions.
	answers, addresses int
	// version rises with each change that is worth saving.
	version uint64
}

func newMemory() *memory {
	return &memory{logins: map[string]map[string]time.Time{}, sessions: map[visit]*session{}}
}

// session needs mu.
func (m *memory) session(v visit) *session {
	s := m.sessions[v]
	if s == nil {
		s = &session{addresses: map[netip.Addr]presence{}, answers: map[answer]time.Time{}}
		m.sessions[v] = s
	}
	return s
}

func (m *memory) empty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.logins) == 0
}

func (m *memory) knows(user string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.logins[user] != nil
}

func (m *memory) hasPassword(user string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for fingerprint := range m.logins[user] {
		if fingerprint != lateOpening {
			return true
		}
	}
	return false
}

// logIn notes a password, and reports whether it is news.
func (m *memory) logIn(user, fingerprint string, now time.Time) (news bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.logins[user] == nil {
		m.logins[user] = map[string]time.Time{}
	}
	_, known := m.logins[user][fingerprint]
	if m.logins[user][fingerprint] = now; !known {
		m.version++
	}
	return !known
}

// admit notes a new connection, unless there is no room for its address.
func (m *memory) admit(v visit, address netip.Addr, now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[v]; s != nil {
		if here, known := s.addresses[address]; known {
			s.addresses[address] = presence{Since: here.Since, Admitted: now}
			return true
		}
	}
	if m.addresses >= maxAddresses {
		return false
	}
	// Connections that others have admitted may be there already, so a visit's
	// first address answers for all that the visit has been told.
	s, here := m.session(v), presence{Admitted: now}
	if len(s.addresses) > 0 {
		here.Since = now
	}
	s.addresses[address] = here
	m.addresses++
	m.version++
	return true
}

// note remembers an answer or, without room for it, the one that instead gives.
func (m *memory) note(v visit, a answer, now time.Time, instead func() answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.session(v)
	_, known := s.answers[a]
	if !known && (len(s.answers) >= maxVisitAnswers || m.answers >= maxAnswers) {
		a = instead()
		_, known = s.answers[a]
	}
	if s.answers[a] = now; !known {
		m.answers++
	}
	m.version++
}

func (m *memory) addressesOf(v visit) []netip.Addr {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[v]; s != nil {
		return slices.Collect(maps.Keys(s.addresses))
	}
	return nil
}

// soleAddress returns the zero address unless the visit has exactly one.
func (m *memory) soleAddress(v visit) (sole netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[v]; s != nil && len(s.addresses) == 1 {
		for sole = range s.addresses {
		}
	}
	return sole
}

// place is a visit from one address.
type place struct {
	visit
	address netip.Addr
}

func placeOf(c topology.Connection) place { return place{visit{c.User, c.Vhost}, c.Address} }

// admitted returns when this node last let a connection in at a place, or the zero time.
func (m *memory) admitted(p place) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[p.visit]; s != nil {
		return s.addresses[p.address].Admitted
	}
	return time.Time{}
}

// follow takes in the places that had connections at a time, and forgets what
// no connection can be relying on.
func (m *memory) follow(live map[place][]topology.Connection, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := [...]int{m.answers, m.addresses, len(m.logins)}
	for p := range live {
		s := m.session(p.visit)
		if _, known := s.addresses[p.address]; !known {
			s.addresses[p.address] = presence{} // It may have had any answer.
		}
	}
	m.answers, m.addresses = 0, 0
	present := map[string]bool{}
	for v, s := range m.sessions {
		oldest := at.Add(-addressGrace)
		for address, here := range s.addresses {
			if live[place{v, address}] == nil && here.Admitted.Before(at.Add(-addressGrace)) {
				delete(s.addresses, address)
			} else if here.Since.Before(oldest) {
				oldest = here.Since
			}
		}
		maps.DeleteFunc(s.answers, func(_ answer, given time.Time) bool { return given.Before(oldest) })
		if len(s.addresses)+len(s.answers) == 0 {
			delete(m.sessions, v)
			continue
		}
		m.answers, m.addresses, present[v.user] = m.answers+len(s.answers), m.addresses+len(s.addresses), true
	}
	for user, accepted := range m.logins {
		if present[user] {
			continue
		}
		if maps.DeleteFunc(accepted, func(_ string, last time.Time) bool { return at.Sub(last) > loginGrace }); len(accepted) == 0 {
			delete(m.logins, user)
		}
	}
	if before != [...]int{m.answers, m.addresses, len(m.logins)} {
		m.version++
	}
}

// clear notes that a place's connections from before a time are closed.
func (m *memory) clear(p place, since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sessions[p.visit]; s != nil {
		s.addresses[p.address] = presence{Since: since, Admitted: s.addresses[p.address].Admitted}
		m.version++
	}
}

// logOut notes that the connections which logged in with these passwords and opened
// before a time are closed, unless one has logged in again since.
func (m *memory) logOut(user string, closed map[string]time.Time, before time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	accepted := m.logins[user]
	for fingerprint, last := range closed {
		if now, found := accepted[fingerprint]; !found || !now.Equal(last) {
			continue
		}
		delete(accepted, fingerprint)
		if opened := last.Add(loginGrace); fingerprint != lateOpening && opened.After(before) && opened.After(accepted[lateOpening]) {
			accepted[lateOpening] = opened
		}
	}
	m.version++
}

// copy returns the memory as it is, to be read at leisure.
func (m *memory) copy() *memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	copied := newMemory()
	for user, accepted := range m.logins {
		copied.logins[user] = maps.Clone(accepted)
	}
	for v, s := range m.sessions {
		copied.sessions[v] = &session{maps.Clone(s.addresses), maps.Clone(s.answers)}
	}
	copied.version = m.version
	return copied
}

func (m *memory) currentVersion() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.version
}
