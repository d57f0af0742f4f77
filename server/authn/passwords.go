package authn

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/sha"
)

// rememberedLogins bounds each memory of logins.
const rememberedLogins = 100_000

var errWrongLogin = invalid("wrong name or password")

// digest stands for a name and a password in memory.
type digest = [sha256.Size]byte

// visit is a credential as one client presented it.
type visit struct {
	digest digest
	client netip.Addr
}

// passwords checks names and passwords. Each memory holds the user that a
// credential was checked against, and counts only while the password is the same.
type passwords struct {
	salt [16]byte
	// known lets a client that has logged in before pass the throttle. It is by
	// client so that a guesser learns nothing faster from a right guess.
	known *otter.Cache[visit, *identity.User]
	// Wrong logins are kept apart, so that a flood of them evicts no right one.
	right, wrong *otter.Cache[digest, *identity.User]
	checking     singleflight.Group
	throttle     *throttle
	hashing      *gate
}

func newPasswords() *passwords {
	p := &passwords{
		known:    otter.Must(&otter.Options[visit, *identity.User]{MaximumSize: rememberedLogins}),
		right:    otter.Must(&otter.Options[digest, *identity.User]{MaximumSize: rememberedLogins}),
		wrong:    otter.Must(&otter.Options[digest, *identity.User]{MaximumSize: rememberedLogins / 10}),
		throttle: newThrottle(),
		hashing:  newGate(),
	}
	rand.Read(p.salt[:])
	return p
}

// check logs in as user, who is nil for an unknown name, and one of peers otherwise.
func (p *passwords) check(user *identity.User, peers []*identity.User, name, password []byte, client netip.Addr, now time.Time) (*identity.Principal, error) {
	v := visit{p.digest(name, password), client}
	last, known := p.known.GetIfPresent(v)
	if known && last == user {
		return &user.Principal, nil
	}
	if !known || !samePassword(last, user) {
		if err := p.checkAnew(v, user, peers, string(password), now); err != nil {
			if user != nil {
				err = &triedError{err, &user.Principal}
			}
			return nil, err
		}
	}
	p.known.Set(v, user)
	return &user.Principal, nil
}

func (p *passwords) digest(name, password []byte) digest {
	var length [binary.MaxVarintLen64]byte
	return sha.Sum256(p.salt[:], binary.AppendUvarint(length[:0], uint64(len(name))), name, password)
}

// samePassword tells a reload that left a password alone from one that changed it.
func samePassword(a, b *identity.User) bool {
	return a == b || a != nil && b != nil && a.Password.Equal(b.Password)
}

func (p *passwords) checkAnew(v visit, user *identity.User, peers []*identity.User, password string, now time.Time) error {
	charged, err := p.throttle.wait(v.client, now)
	if err != nil {
		return err
	}
	err = p.verdict(v.digest, user, peers, password)
	if err != nil && !charged {
		p.throttle.charge(v.client, now)
	}
	return err
}

// verdict pays for a credential's hash once, however many ask at the same time.
func (p *passwords) verdict(credential digest, user *identity.User, peers []*identity.User, password string) error {
	for {
		if against, ok := p.right.GetIfPresent(credential); ok && samePassword(against, user) {
			return nil
		}
		if against, ok := p.wrong.GetIfPresent(credential); ok && samePassword(against, user) {
			return errWrongLogin
		}
		against, err, _ := p.checking.Do(string(credential[:]), func() (any, error) {
			err := p.compare(user, peers, password)
			if err == nil {
				p.right.Set(credential, user)
			} else if errors.Is(err, ErrInvalid) {
				p.wrong.Set(credential, user)
			}
			return user, err
		})
		// A check that began before a reload says nothing about a new password.
		if samePassword(against.(*identity.User), user) {
			return err
		}
	}
}

// compare makes every failure cost one slow hash if any peer has one, so that
// time tells neither which names exist nor how their passwords are stored.
func (p *passwords) compare(user *identity.User, peers []*identity.User, password string) error {
	slow := user != nil && user.Password.Slow()
	if user != nil && !slow && user.Password.Verify(password) {
		return nil
	}
	against := user
	if !slow {
		if against = firstSlow(peers); against == nil {
			return errWrongLogin
		}
	}
	if !p.hashing.enter() {
		return ErrBusy
	}
	defer p.hashing.leave()
	if against.Password.Verify(password) && against == user {
		return nil
	}
	return errWrongLogin
}

func firstSlow(users []*identity.User) *identity.User {
	for _, user := range users {
		if user.Password.Slow() {
			return user
		}
	}
	return nil
}
