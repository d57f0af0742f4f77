package config

import (
	"fmt"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
	"github.com/mqgate/mqgate/domain/identity"
)

// readLogin reads what the broker's users and the admin listener's have in common.
func readLogin(s *section, kind identity.Kind, names claims[string]) *identity.User {
	user := &identity.User{
		Principal: identity.Principal{Kind: kind, Name: claimName(s, names), Tags: s.list("tags")},
		Password:  readPassword(s),
	}
	if strings.Contains(user.Name, ":") {
		s.warn("name", "%q cannot log in over HTTP, where a colon ends the name", user.Name)
	}
	for _, tag := range user.Tags {
		if err := tagFault(tag); err != nil {
			s.fail("tags", "%v", err)
		}
	}
	return user
}

func tagFault(tag string) error {
	if strings.Contains(tag, ",") {
		return fmt.Errorf(`%q: give each tag its own quotes, as in ["a", "b"]`, tag)
	}
	return nil
}

func readPassword(s *section) identity.Password {
	plain, hash := s.secret("password"), s.secret("password_hash")
	switch {
	case plain.IsSet() && hash.IsSet():
		s.fail("password_hash", "a password is set too: keep one of them")
	case !plain.IsSet() && !hash.IsSet():
		s.fail("password", "is missing: give password, password_hash, password_env or password_file")
	case strings.HasPrefix(plain.Reveal(), "$argon2"):
		s.fail("password", "is a hash, and would itself be the password: name it password_hash")
	case plain.Reveal() != "":
		return identity.PlainPassword(plain.Reveal())
	case hash.Reveal() != "":
		password, err := identity.ParsePasswordHash(hash.Reveal())
		if err != nil {
			s.fail("password_hash", "%v", err)
		}
		return password
	}
	return identity.Password{}
}

func (e *entries) readUser(s *section) {
	user := readLogin(s, identity.KindUser, e.userNames)
	user.Scoped = s.has("permissions")
	vhosts := make(claims[string])
	s.each("permissions", func(entry *section) {
		// An empty vhost covers all, so it has to be spelled out.
		entry.require("vhost")
		permission := identity.Permission{
			Configure: e.readPattern(entry, "configure"),
			Write:     e.readPattern(entry, "write"),
			Read:      e.readPattern(entry, "read"),
		}
		if vhost := entry.typed("vhost", "text in quotes", document.String); vhost != nil {
			permission.Vhost = vhost.Text
			quoted := `"` + vhost.Text + `"`
			vhosts.claim(entry, "vhost", quoted, quoted)
		}
		user.Permissions = append(user.Permissions, permission)
	})
	e.Users = append(e.Users, user)
}

// readPattern gives the empty pattern, which allows nothing, for one that is left out.
func (e *entries) readPattern(s *section, key string) identity.Pattern {
	value := s.typed(key, "a pattern in quotes", document.String)
	if value == nil {
		return identity.Pattern{}
	}
	pattern, known := e.patterns[value.Text]
	if !known {
		var err error
		if pattern, err = identity.ParsePattern(value.Text); err != nil {
			s.fail(key, "%v", err)
			return identity.Pattern{}
		}
		e.patterns[value.Text] = pattern
	}
	return pattern
}
