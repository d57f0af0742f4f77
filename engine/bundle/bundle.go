// Package bundle writes and reads a policy as a signed OPA bundle.
//
// OPA signs every file, but a data file only by its parsed value. So the
// manifest also carries the hash of all the files as they are, with the number
// that orders bundles. A reader parses nothing but the signature before that holds.
package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"

	opa "github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/mqgate/mqgate/engine"
)

const (
	// MaxBytes bounds a bundle as it is stored and sent.
	MaxBytes = 32 << 20
	// MaxSequence is the largest whole number that any reader of JSON keeps exactly.
	MaxSequence = 1<<53 - 1

	maxUnpackedBytes = 128 << 20
	maxFiles         = 10_000

	format         = 1
	manifestFile   = ".manifest"
	signaturesFile = ".signatures.json"
	algorithm      = "EdDSA"
	// keyID is the one that the opa command assumes.
	keyID = "default"
)

// Bundle is a policy with its place among others.
type Bundle struct {
	Files engine.Files
	// Sequence orders bundles: a greater one is newer.
	Sequence int64
}

type manifest struct {
	Revision    string `json:"revision"`
	RegoVersion int    `json:"rego_version"`
	Metadata    struct {
		Mqgate struct {
			Format   int    `json:"format"`
			Sequence int64  `json:"sequence"`
			SHA256   string `json:"sha256"`
		} `json:"mqgate"`
	} `json:"metadata"`
}

func digest(files engine.Files) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%q %d\n%s", name, len(files[name]), files[name])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Build signs and packs a revision.
func Build(revision *engine.Revision, sequence int64, key ed25519.PrivateKey) ([]byte, error) {
	if sequence < 1 || sequence > MaxSequence {
		return nil, fmt.Errorf("sequence %d: want 1 to %d", sequence, int64(MaxSequence))
	}
	files, described := maps.Clone(revision.Files()), manifest{Revision: revision.ID(), RegoVersion: 1}
	own := &described.Metadata.Mqgate
	own.Format, own.Sequence, own.SHA256 = format, sequence, digest(files)
	text, err := json.Marshal(described)
	if err != nil {
		return nil, err
	}
	files[manifestFile] = string(text)
	if files[signaturesFile], err = sign(files, key); err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	packed, err := pack(files)
	if err == nil {
		_, err = unpack(packed) // so that no server has to be the one to find it too large
	}
	return packed, err
}

func sign(files engine.Files, key ed25519.PrivateKey) (string, error) {
	hasher, err := opa.NewSignatureHasher(opa.SHA256)
	if err != nil {
		return "", err
	}
	var signed []opa.FileInfo
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var value any = []byte(files[name])
		if opa.IsStructuredDoc(name) {
			if value = nil; util.Unmarshal([]byte(files[name]), &value) != nil {
				return "", fmt.Errorf("%s is neither JSON nor YAML", name)
			}
		}
		sum, err := hasher.HashFile(value)
		if err != nil {
			return "", err
		}
		signed = append(signed, opa.NewFile(name, hex.EncodeToString(sum), opa.SHA256.String()))
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", err
	}
	token, err := opa.GenerateSignedToken(signed, opa.NewSigningConfig(pemText("PRIVATE KEY", der), algorithm, ""), keyID)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(opa.SignaturesConfig{Signatures: []string{token}})
	return string(text), err
}

func pemText(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func pack(files engine.Files) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return packed.Bytes(), err
}
