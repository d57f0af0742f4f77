package config

import (
	"net/url"
	"slices"
)

// minSecretBytes is what RFC 7518 asks of an HS256 key. A shorter one can be
// guessed offline from any token.
const minSecretBytes = 32

func readAdminToken(s *section) *Token {
	tagsClaim := s.text("tags_claim", "tags")
	token := readToken(s)
	if token != nil {
		token.TagsClaim = tagsClaim
	}
	return token
}

func readToken(s *section) *Token {
	defer s.close()
	token := &Token{
		Issuer:      s.text("issuer", ""),
		Audience:    s.text("audience", ""),
		GroupsClaim: s.text("groups_claim", "groups"),
		JWKSURL:     s.url("jwks_url", "https", "http"),
		JWKSFile:    s.watchedPath("jwks_file"),
		Secret:      s.secret("secret"),
	}
	token.Algorithms = readAlgorithms(s, token.Secret.IsSet())
	if s.table == nil {
		return nil
	}
	s.require("issuer", "audience")
	switch keySet := s.oneOf("jwks_url", "jwks_file"); {
	case keySet == "" && !token.Secret.IsSet():
		s.fail("jwks_url", "is missing: give jwks_url, jwks_file or secret")
	case keySet != "" && token.Secret.IsSet():
		s.fail(keySet, "a secret is set too: keep one of them")
	}
	if size := len(token.Secret.Reveal()); size > 0 && size < minSecretBytes {
		s.fail("secret", "is shorter than %d bytes, so it could be guessed from a token", minSecretBytes)
	}
	if keys, err := url.Parse(token.JWKSURL); err == nil && keys.Scheme == "http" && !isLoopback(keys.Hostname()) {
		s.fail("jwks_url", "over plain http anyone on the way could swap the keys: use https, or jwks_file")
	}
	return token
}

// readAlgorithms keeps shared secrets and public keys apart, so that a public
// key can never be taken for a secret.
func readAlgorithms(s *section, shared bool) []string {
	allowed := []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
	if shared {
		allowed = []string{"HS256", "HS384", "HS512"}
	}
	switch value := s.get("algorithms"); {
	case value == nil && shared:
		return allowed[:1]
	case value == nil:
		return allowed
	case value.Text == "" && len(value.Items) == 0:
		s.fail("algorithms", "is empty")
		return nil
	}
	return s.list("algorithms", allowed...)
}

// checkTokensApart refuses a gateway that would accept another listener's
// tokens, and so lend its tenants' tokens that listener's rights.
func checkTokensApart(gateway *section, own *Token, otherName string, other *Token) {
	if own == nil || other == nil || own.Issuer != other.Issuer || own.Audience != other.Audience {
		return
	}
	sameAlgorithm := slices.ContainsFunc(own.Algorithms, func(name string) bool { return slices.Contains(other.Algorithms, name) })
	// Two key sets can hold the same key, whatever their addresses.
	sameKeys := !own.Secret.IsSet() || own.Secret.Reveal() != "" && own.Secret.Equal(other.Secret)
	if sameAlgorithm && sameKeys {
		gateway.fail("token", "accepts the same tokens as %s: give each its own audience", otherName)
	}
}
