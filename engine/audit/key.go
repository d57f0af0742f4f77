package audit

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mqgate/mqgate/domain/source"
)

// signingContext keeps a checkpoint's signature from meaning anything else.
const signingContext = "mqgate audit checkpoint\n"

// KeyPath is where the signing key is kept.
func (o Options) KeyPath() string {
	if o.SigningKey != "" {
		return o.SigningKey
	}
	return filepath.Join(o.Dir, "signing.key")
}

// PublicKeyPath is the file that lists the public half of each key made for keyPath.
func PublicKeyPath(keyPath string) string { return keyPath + ".pub" }

// Fingerprint is how checkpoints name a key.
func Fingerprint(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:8])
}

type signer struct {
	private ed25519.PrivateKey
	public  ed25519.PublicKey
}

func loadSigner(path string) (signer, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return signer{}, err
	}
	key, _ := x509.ParsePKCS8PrivateKey(blocks[0].Bytes)
	private, ok := key.(ed25519.PrivateKey)
	if !ok {
		return signer{}, fmt.Errorf("%s: want an unencrypted Ed25519 private key", path)
	}
	public, _ := private.Public().(ed25519.PublicKey)
	return signer{private, public}, nil
}

// ReadPublicKeys reads a PEM file of one or more Ed25519 public keys.
func ReadPublicKeys(path string) ([]ed25519.PublicKey, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	keys := make([]ed25519.PublicKey, len(blocks))
	for i, block := range blocks {
		key, _ := x509.ParsePKIXPublicKey(block.Bytes)
		if keys[i], _ = key.(ed25519.PublicKey); keys[i] == nil {
			return nil, fmt.Errorf("%s: block %d is a %s: want an Ed25519 public key", path, i+1, block.Type)
		}
	}
	return keys, nil
}

// LocalPublicKeys gives the keys that this host has signed with: those listed
// beside the signing key, and that key's own if it can be read.
func LocalPublicKeys(keyPath string) ([]ed25519.PublicKey, error) {
	keys, err := ReadPublicKeys(PublicKeyPath(keyPath))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	current, keyErr := loadSigner(keyPath)
	if keyErr != nil {
		return keys, err
	}
	for _, key := range keys {
		if key.Equal(current.public) {
			return keys, nil
		}
	}
	return append(keys, current.public), nil
}

// RotateKey puts a new signing key at keyPath and adds its public half to the
// file beside it. A running log changes over within a second.
func RotateKey(keyPath string) (ed25519.PublicKey, error) {
	known, err := LocalPublicKeys(keyPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	// Marshalling fails only for other kinds of key.
	var list []byte
	for _, key := range append(known, public) {
		der, _ := x509.MarshalPKIXPublicKey(key)
		list = append(list, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})...)
	}
	der, _ := x509.MarshalPKCS8PrivateKey(private)
	if err := os.MkdirAll(filepath.Dir(keyPath), 0o700); err != nil {
		return nil, err
	}
	// The list goes first, so that nothing is ever signed by a key it lacks.
	if err := writeBytes(PublicKeyPath(keyPath), list); err != nil {
		return nil, err
	}
	return public, writeBytes(keyPath, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func readPEM(path string) ([]*pem.Block, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if content, err = source.Text(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if blocks == nil {
		return nil, fmt.Errorf("%s: no key in PEM form (-----BEGIN …)", path)
	}
	return blocks, nil
}
