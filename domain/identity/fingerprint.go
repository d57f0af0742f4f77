package identity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Fingerprint is the same for two passwords that are [Password.Equal], so that a
// change shows across a restart. Without the key it helps nobody to guess.
func (p Password) Fingerprint(key []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%d %s %x ", p.scheme, p.cost, p.salt)
	if p.secret != nil {
		mac.Write([]byte(*p.secret))
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
