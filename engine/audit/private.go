package audit

import "crypto/ed25519"

// ReadPrivateKey reads a PEM file with an Ed25519 private key, as [RotateKey] writes it.
func ReadPrivateKey(path string) (ed25519.PrivateKey, error) {
	key, err := loadSigner(path)
	return key.private, err
}
