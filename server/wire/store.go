package wire

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/argon2"
)

const storeFormat = 1

// store keeps the memory across a restart. The file is a gob, which unlike JSON
// keeps names that are not UTF-8, as AMQP allows them.
type store struct {
	path   string
	header storeHeader
	// key is that of the passwords' fingerprints. It comes from a secret outside
	// the file, so the file alone tests no guess at a user's password. Under
	// a new secret every password counts as changed, since any may have.
	key []byte

	mu    sync.Mutex // lets one save run at a time, and guards saved
	saved uint64
}

type storeHeader struct {
	Format int
	Salt   []byte
}

type storedMemory struct {
	Logins   map[string]map[string]time.Time
	Sessions []storedSession
}

type storedSession struct {
	User, Vhost string
	Addresses   map[netip.Addr]presence
	Answers     map[answer]time.Time
}

func openStore(path, secret string) (*store, *memory, error) {
	s, stored := &store{path: path, header: storeHeader{Format: storeFormat, Salt: []byte(rand.Text())}}, storedMemory{}
	if err := s.read(&stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	s.key = argon2.IDKey([]byte(secret), s.header.Salt, 2, 19*1024, 1, 32)

	m := newMemory()
	for user, accepted := range stored.Logins {
		if m.logins[user] = accepted; accepted == nil {
			m.logins[user] = map[string]time.Time{}
		}
	}
	for _, row := range stored.Sessions {
		session := m.session(visit{row.User, row.Vhost})
		maps.Copy(session.addresses, row.Addresses)
		maps.Copy(session.answers, row.Answers)
		m.answers, m.addresses = m.answers+len(row.Answers), m.addresses+len(row.Addresses)
	}
	return s, m, nil
}

func (s *store) read(into *storedMemory) error {
	content, err := os.ReadFile(s.path)
	if err != nil {
		return err
	}
	decoder := gob.NewDecoder(bytes.NewReader(content))
	if err = decoder.Decode(&s.header); err == nil && s.header.Format != storeFormat {
		return fmt.Errorf("the file has format %d; this release reads %d", s.header.Format, storeFormat)
	}
	if err != nil || decoder.Decode(into) != nil {
		return errors.New("the file is damaged; remove it, and close the broker's connections once")
	}
	return nil
}

// save returns once the file is as new as the memory was. Those who wait at the
// same time share one write.
func (s *store) save(m *memory) error {
	wanted := m.currentVersion()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saved >= wanted {
		return nil
	}
	m = m.copy()
	stored := storedMemory{Logins: m.logins}
	for v, session := range m.sessions {
		stored.Sessions = append(stored.Sessions, storedSession{v.user, v.vhost, session.addresses, session.answers})
	}
	draft, err := os.OpenFile(s.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	encoder := gob.NewEncoder(draft)
	if err := errors.Join(encoder.Encode(s.header), encoder.Encode(stored), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), s.path); err != nil {
		return err
	}
	s.saved = m.version
	return nil
}
