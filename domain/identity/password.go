package identity

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/argon2"
)

// Password is what a user's login is checked against: the password itself, or
// a hash of it. It never prints or marshals either. The zero Password lets
// nobody in.
type Password struct {
	scheme scheme
	cost   argonCost
	salt   []byte
	// secret is the password or the digest. It is behind a pointer because fmt
	// calls no method on unexported fields, and prints a *string as an address.
	secret *string
}

type scheme int

const (
	schemeNone scheme = iota
	schemePlain
	schemeArgon2id
	schemeRabbitSHA256
	schemeRabbitSHA512
)

type argonCost struct {
	memoryKiB, passes uint32
	lanes             uint8
}

const (
	argonPrefix = "$argon2id$v=19$"
	argonFormat = "m=%d,t=%d,p=%d"

	// Anyone who can reach a listener can make it compute a hash.
	maxArgonMemoryKiB = 256 * 1024
	maxArgonPasses    = 16
	maxArgonLanes     = 16

	rabbitSaltSize = 4
	md5Size        = 16
)

// ErrUnverifiable says that a hash can be neither confirmed nor refuted.
var ErrUnverifiable = errors.New("the password cannot be verified")

// PlainPassword wraps a password that the configuration gives in the clear.
func PlainPassword(password string) Password {
	return Password{scheme: schemePlain, secret: &password}
}

// HashPassword returns a freshly salted argon2id hash, in the form that
// [ParsePasswordHash] reads. Its cost is the one that OWASP recommends.
func HashPassword(password string) string {
	hashed := Password{scheme: schemeArgon2id, cost: argonCost{19 * 1024, 2, 1}, salt: make([]byte, 16)}
	rand.Read(hashed.salt)
	return argonPrefix + hashed.cost.String() +
		"$" + base64.RawStdEncoding.EncodeToString(hashed.salt) +
		"$" + base64.RawStdEncoding.EncodeToString(hashed.digest(password, 32))
}

// ParsePasswordHash reads an argon2id PHC string, or RabbitMQ's salted SHA-256
// or SHA-512 hash. Its errors never quote the hash.
func ParsePasswordHash(hash string) (Password, error) {
	if strings.HasPrefix(hash, "$") {
		return parseArgonHash(hash)
	}
	raw, err := base64.StdEncoding.DecodeString(hash)
	if err != nil {
		return Password{}, errors.New("neither an argon2id hash ($argon2id$…) nor RabbitMQ's, which is base64")
	}
	var parsed Password
	switch len(raw) - rabbitSaltSize {
	case sha256.Size:
		parsed.scheme = schemeRabbitSHA256
	case sha512.Size:
		parsed.scheme = schemeRabbitSHA512
	case md5Size:
		return Password{}, errors.New("RabbitMQ's MD5 hashes are not supported")
	default:
		return Password{}, fmt.Errorf("a hash of %d bytes: RabbitMQ's have 36 (SHA-256) or 68 (SHA-512)", len(raw))
	}
	parsed.salt, parsed.secret = bytes.Clone(raw[:rabbitSaltSize]), new(string(raw[rabbitSaltSize:]))
	return parsed, nil
}

func parseArgonHash(hash string) (Password, error) {
	errForm := errors.New("not of the form " + argonPrefix + "m=…,t=…,p=…$salt$hash")
	rest, isArgon := strings.CutPrefix(hash, argonPrefix)
	parts := strings.Split(rest, "$")
	if !isArgon || len(parts) != 3 {
		return Password{}, errForm
	}
	var cost argonCost
	_, costErr := fmt.Sscanf(parts[0], argonFormat, &cost.memoryKiB, &cost.passes, &cost.lanes)
	salt, saltErr := base64.RawStdEncoding.DecodeString(parts[1])
	digest, digestErr := base64.RawStdEncoding.DecodeString(parts[2])
	switch {
	case costErr != nil || saltErr != nil || digestErr != nil || cost.String() != parts[0]:
		return Password{}, errForm
	case cost.passes < 1 || cost.lanes < 1 || cost.memoryKiB < 8*uint32(cost.lanes):
		return Password{}, fmt.Errorf("argon2id cost %s: t and p must be at least 1, and m at least 8 times p", cost)
	case cost.memoryKiB > maxArgonMemoryKiB || cost.passes > maxArgonPasses || cost.lanes > maxArgonLanes:
		return Password{}, fmt.Errorf("argon2id cost %s would let logins exhaust the server: the most is %s",
			cost, argonCost{maxArgonMemoryKiB, maxArgonPasses, maxArgonLanes})
	case len(salt) < 8 || len(digest) < 16 || len(digest) > 128:
		return Password{}, errors.New("argon2id needs a salt of 8 bytes or more, and a hash of 16 to 128")
	}
	return Password{scheme: schemeArgon2id, cost: cost, salt: salt, secret: new(string(digest))}, nil
}

func (c argonCost) String() string { return fmt.Sprintf(argonFormat, c.memoryKiB, c.passes, c.lanes) }

// Verify reports whether candidate is the password. How long that takes does
// not depend on how much of it is right.
func (p Password) Verify(candidate string) bool {
	switch p.scheme {
	case schemeNone:
		return false
	case schemePlain:
		// Comparing digests hides the password's length as well.
		want, got := sha256.Sum256([]byte(*p.secret)), sha256.Sum256([]byte(candidate))
		return subtle.ConstantTimeCompare(want[:], got[:]) == 1
	default:
		return subtle.ConstantTimeCompare([]byte(*p.secret), p.digest(candidate, len(*p.secret))) == 1
	}
}

func (p Password) digest(password string, size int) []byte {
	if p.scheme == schemeArgon2id {
		return argon2.IDKey([]byte(password), p.salt, p.cost.passes, p.cost.memoryKiB, p.cost.lanes, uint32(size))
	}
	hash := sha256.New()
	if p.scheme == schemeRabbitSHA512 {
		hash = sha512.New()
	}
	hash.Write(p.salt)
	hash.Write([]byte(password))
	return hash.Sum(nil)
}

// Slow reports whether [Password.Verify] costs milliseconds and megabytes, so
// that its callers should remember successes and limit how many run at once.
func (p Password) Slow() bool { return p.scheme == schemeArgon2id }

// Equal reports whether two passwords were configured alike, so that a login
// verified against one holds for the other. It is not for checking a login.
func (p Password) Equal(other Password) bool {
	return p.saltedLike(other) && (p.secret == other.secret || *p.secret == *other.secret)
}

func (p Password) saltedLike(other Password) bool {
	return p.scheme == other.scheme && p.cost == other.cost && bytes.Equal(p.salt, other.salt)
}

// ParseExportedHash reads the password_hash and hashing_algorithm of a user in
// a definitions file. Without an algorithm, the hash's length tells which it is.
func ParseExportedHash(hash, algorithm string) (Password, error) {
	named := schemeNone
	switch strings.ToLower(strings.TrimPrefix(algorithm, "rabbit_password_hashing_")) {
	case "":
	case "sha256":
		named = schemeRabbitSHA256
	case "sha512":
		named = schemeRabbitSHA512
	default:
		return Password{}, fmt.Errorf("the hashing algorithm %s is not supported", algorithm)
	}
	exported, err := ParsePasswordHash(hash)
	switch {
	case err != nil:
		return Password{}, fmt.Errorf("password_hash: %w", err)
	case exported.scheme == schemeArgon2id, named != schemeNone && exported.scheme != named:
		return Password{}, errors.New("password_hash was not made by its hashing_algorithm")
	}
	return exported, nil
}

// VerifyExported reports whether the password_hash and hashing_algorithm of a
// user in a definitions file stand for this password. When nobody can tell, the
// error wraps [ErrUnverifiable] and says why. For a user that comes with a plain
// password, use [Password.Verify].
func (p Password) VerifyExported(hash, algorithm string) (bool, error) {
	exported, err := ParseExportedHash(hash, algorithm)
	switch {
	case err != nil:
		return false, fmt.Errorf("%w: %w", ErrUnverifiable, err)
	case p.scheme == schemePlain:
		return exported.Verify(*p.secret), nil
	case p.saltedLike(exported):
		return p.Equal(exported), nil
	}
	return false, fmt.Errorf("%w: it is configured as a hash with another salt or algorithm", ErrUnverifiable)
}

const redacted = "[redacted]"

// Format hides the password from every fmt verb.
func (Password) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, redacted) }

// MarshalText hides the password from encoders and loggers.
func (Password) MarshalText() ([]byte, error) { return []byte(redacted), nil }
