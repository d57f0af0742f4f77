package authn

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v3/jws"
	jwxt "github.com/lestrrat-go/jwx/v3/jwt"
)

const maxTokenBytes = 64 << 10

var errNotJWT = invalid("the credential is not a signed JWT")

// jwt is a token as it was presented: nothing in it is proven yet.
type jwt struct {
	compact   []byte
	algorithm string
	keyID     string
	claims    jwxt.Token
	// misshapen names a claim that could not be read. Leaving it out instead
	// would free the caller from the deny rules of a group.
	misshapen string
}

func parseJWT(compact []byte) (*jwt, error) {
	if len(compact) > maxTokenBytes || !canonical(compact) {
		return nil, errNotJWT
	}
	message, err := jws.Parse(compact, jws.WithCompact())
	if err != nil {
		return nil, errNotJWT
	}
	header := message.Signatures()[0].ProtectedHeaders()
	if header.Has(jws.CriticalKey) || header.Has("b64") {
		return nil, invalid("the token needs an extension of JWS")
	}
	parsed := &jwt{compact: compact, claims: jwxt.New()}
	if err := json.Unmarshal(message.Payload(), parsed.claims); err != nil {
		return nil, errNotJWT
	}
	algorithm, _ := header.Algorithm()
	parsed.algorithm = algorithm.String()
	parsed.keyID, _ = header.KeyID()
	return parsed, nil
}

// canonical reports whether a token is three parts of base64url, each in its one
// right spelling. A second spelling would be a token that a logout misses.
func canonical(compact []byte) bool {
	parts := bytes.SplitN(compact, []byte{'.'}, 3)
	for _, part := range parts {
		decoded, err := base64.RawURLEncoding.AppendDecode(nil, part)
		if err != nil || base64.RawURLEncoding.EncodeToString(decoded) != string(part) {
			return false
		}
	}
	return len(parts) == 3
}

func (j *jwt) timely(now time.Time) error {
	expires, ok := j.claims.Expiration()
	if !ok {
		return invalid("the token has no expiry")
	}
	if !now.Before(expires) {
		return errExpired
	}
	if notBefore, ok := j.claims.NotBefore(); ok && now.Add(clockSkew).Before(notBefore) {
		return invalid("the token is not valid yet")
	}
	return nil
}

// claim returns the claim of that very name, or else follows the name's dots.
func (j *jwt) claim(name string) (value any) {
	if j.claims.Get(name, &value) == nil {
		return value
	}
	path := strings.Split(name, ".")
	if j.claims.Get(path[0], &value) != nil {
		return nil
	}
	for _, step := range path[1:] {
		object, ok := value.(map[string]any)
		if !ok && value != nil {
			j.misshapen = name
		}
		value = object[step]
	}
	return value
}

func (j *jwt) text(name string) string {
	value := j.claim(name)
	text, ok := value.(string)
	if !ok && value != nil {
		j.misshapen = name
	}
	return text
}

// list reads an array of strings, or one string in its place.
func (j *jwt) list(name string) (texts []string) {
	items, ok := j.claim(name).([]any)
	if !ok {
		if text := j.text(name); text != "" {
			return []string{text}
		}
	}
	for _, item := range items {
		text, ok := item.(string)
		if !ok {
			j.misshapen = name
		}
		texts = append(texts, text)
	}
	return texts
}
