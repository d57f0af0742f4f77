// Package authn turns an Authorization header into a principal. It says who is
// calling, and nothing about what they may do.
package authn

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/mqgate/mqgate/domain/identity"
)

// Every failed login is one of these, by [errors.Is]. The text of the error
// itself says more. It is for the operator, not the client, and holds nothing
// that the client sent.
var (
	ErrMissing   = errors.New("no credential")
	ErrMalformed = errors.New("malformed credential")
	ErrInvalid   = errors.New("invalid credential")
	// ErrBusy means the credential was not checked: the client should try again.
	ErrBusy = errors.New("too many logins to check")
)

func invalid(reason string) error { return fmt.Errorf("%w: %s", ErrInvalid, reason) }

// triedError is the failure of a login as someone who is configured.
type triedError struct {
	error
	principal *identity.Principal
}

func (e *triedError) Unwrap() error { return e.error }

// Tried returns the configured user or key that a failed login was for, or nil.
// An unknown name is never given out: it may be a password in the wrong field.
func Tried(err error) *identity.Principal {
	if tried, ok := errors.AsType[*triedError](err); ok {
		return tried.principal
	}
	return nil
}

// credentialOf returns what follows a scheme, whose letter case does not matter.
func credentialOf(authorization []byte, scheme string) ([]byte, error) {
	if len(authorization) == 0 {
		return nil, ErrMissing
	}
	given, credential, _ := bytes.Cut(authorization, []byte{' '})
	credential = bytes.TrimSpace(credential)
	if len(credential) == 0 || !bytes.EqualFold(given, []byte(scheme)) {
		return nil, ErrMalformed
	}
	return credential, nil
}

// basicScratch holds a usual Basic login on the stack.
type basicScratch [192]byte

// basicLogin returns the name and password of a Basic login.
func basicLogin(authorization []byte, scratch *basicScratch) (name, password []byte, err error) {
	encoded, err := credentialOf(authorization, "Basic")
	if err != nil {
		return nil, nil, err
	}
	decoded, err := base64.RawStdEncoding.AppendDecode(scratch[:0], bytes.TrimRight(encoded, "="))
	name, password, found := bytes.Cut(decoded, []byte{':'})
	if err != nil || !found {
		return nil, nil, ErrMalformed
	}
	return name, password, nil
}
