package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	opa "github.com/open-policy-agent/opa/v1/bundle"

	"github.com/mqgate/mqgate/engine"
)

const maxManifestBytes = 64 << 10

// The reasons for which a bundle is refused.
var (
	ErrUnsigned  = errors.New("the bundle is not signed")
	ErrUntrusted = errors.New("the bundle is not signed by a trusted key")
	ErrAltered   = errors.New("the bundle was altered after it was signed")
	ErrTooLarge  = fmt.Errorf("the bundle is larger than %d MiB, or holds more than %d MiB or %d files", MaxBytes>>20, maxUnpackedBytes>>20, maxFiles)
)

// Open returns what a bundle holds, if one of the keys signed exactly that.
func Open(packed []byte, keys []ed25519.PublicKey) (*Bundle, error) {
	files, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	signed, err := verify(files[signaturesFile], keys)
	if err != nil {
		return nil, err
	}
	text := files[manifestFile]
	if len(text) > maxManifestBytes || !json.Valid([]byte(text)) || opa.VerifyBundleFile(manifestFile, *bytes.NewBufferString(text), signed) != nil {
		return nil, fmt.Errorf("%w: its manifest differs", ErrAltered)
	}
	// Writing it again shows a repeated key, which the signature does not cover.
	var described manifest
	decodeErr := json.Unmarshal([]byte(text), &described)
	again, encodeErr := json.Marshal(described)
	delete(files, signaturesFile)
	delete(files, manifestFile)
	switch own := described.Metadata.Mqgate; {
	case own.Format > format:
		return nil, fmt.Errorf("the bundle has format %d; this release reads %d", own.Format, format)
	case decodeErr != nil || encodeErr != nil || own.Format != format || string(again) != text:
		return nil, errors.New(`the bundle's manifest is not as "mqgate policy build" writes it`)
	case own.SHA256 != digest(files):
		return nil, fmt.Errorf("%w: its files differ", ErrAltered)
	default:
		return &Bundle{files, own.Sequence}, nil
	}
}

func verify(signatures string, keys []ed25519.PublicKey) (map[string]opa.FileInfo, error) {
	var config opa.SignaturesConfig
	if json.Unmarshal([]byte(signatures), &config) != nil || len(config.Signatures) == 0 {
		return nil, ErrUnsigned
	}
	for _, key := range keys {
		der, err := x509.MarshalPKIXPublicKey(key)
		if err != nil {
			return nil, err
		}
		trusted := map[string]*opa.KeyConfig{keyID: {Key: pemText("PUBLIC KEY", der), Algorithm: algorithm}}
		if signed, err := new(opa.DefaultVerifier).VerifyBundleSignature(config, opa.NewVerificationConfig(trusted, keyID, "", nil)); err == nil {
			return signed, nil
		}
	}
	return nil, ErrUntrusted
}

func unpack(packed []byte) (engine.Files, error) {
	if len(packed) > MaxBytes {
		return nil, ErrTooLarge
	}
	compressed, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("the bundle is no .tar.gz file: %w", err)
	}
	files, room := engine.Files{}, int64(maxUnpackedBytes)
	const headerBytes = 4 << 10
	for archive := tar.NewReader(io.LimitReader(compressed, maxUnpackedBytes+maxFiles*headerBytes)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, fmt.Errorf("the bundle is damaged: %w", err)
		}
		if room -= header.Size; room < 0 || len(files) == maxFiles {
			return nil, ErrTooLarge
		}
		name := strings.TrimPrefix(header.Name, "/")
		if _, repeated := files[name]; repeated || header.Typeflag != tar.TypeReg {
			return nil, fmt.Errorf("%w: %.100q is repeated, or no plain file", ErrAltered, name)
		}
		var content strings.Builder
		if _, err := io.CopyN(&content, archive, header.Size); err != nil {
			return nil, fmt.Errorf("the bundle is damaged: %w", err)
		}
		files[name] = content.String()
	}
}
