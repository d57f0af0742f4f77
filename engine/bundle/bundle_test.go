package bundle

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/engine"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func keyPair(seed byte) (ed25519.PrivateKey, ed25519.PublicKey) {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	return private, private.Public().(ed25519.PublicKey)
}

func shipped() (engine.Files, []byte, []ed25519.PublicKey) {
	files := must(engine.ReadFiles(""))
	private, public := keyPair(1)
	_, other := keyPair(2)
	return files, must(Build(must(engine.Compile(files, engine.Options{})), 7, private)), []ed25519.PublicKey{other, public}
}

func TestABundleOpensAsItWasBuilt(t *testing.T) {
	files, packed, keys := shipped()
	if opened := must(Open(packed, keys)); !maps.Equal(opened.Files, files) || opened.Sequence != 7 {
		t.Errorf("sequence %d, %d files", opened.Sequence, len(opened.Files))
	}
	if _, err := Open(packed, keys[:1]); !errors.Is(err, ErrUntrusted) {
		t.Error(err)
	}
}

func TestTheSignatureCoversEveryFile(t *testing.T) {
	files, packed, keys := shipped()
	refused := func(what string, want error, change func(engine.Files)) {
		t.Helper()
		changed := must(unpack(packed))
		change(changed)
		if _, err := Open(must(pack(changed)), keys); err == nil || want != nil && !errors.Is(err, want) {
			t.Errorf("%s: %v", what, err)
		}
	}
	for name := range files {
		refused("a comment in "+name, ErrAltered, func(f engine.Files) { f[name] += "\n# more\n" })
		refused("without "+name, ErrAltered, func(f engine.Files) { delete(f, name) })
	}
	refused("a new file", ErrAltered, func(f engine.Files) { f["more.rego"] = "package more" })
	refused("a file twice", ErrAltered, func(f engine.Files) { f["/grants.csv"] = f["grants.csv"] })
	refused("no signature", ErrUnsigned, func(f engine.Files) { delete(f, signaturesFile) })
	refused("no manifest", ErrAltered, func(f engine.Files) { delete(f, manifestFile) })
	for _, sequence := range []string{`"sequence":8`, `"sequence":8,"sequence":7`, `"sequence":7,"Sequence":8`} {
		refused(sequence, nil, func(f engine.Files) { f[manifestFile] = strings.Replace(f[manifestFile], `"sequence":7`, sequence, 1) })
	}
}

func TestABundleIsBounded(t *testing.T) {
	_, _, keys := shipped()
	for _, packed := range [][]byte{make([]byte, MaxBytes+1), must(pack(engine.Files{"grants.csv": strings.Repeat("\n", maxUnpackedBytes+1)}))} {
		if _, err := Open(packed, keys); !errors.Is(err, ErrTooLarge) {
			t.Error(err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	files, packed, keys := shipped()
	genuine := must(unpack(packed))
	f.Add(genuine[manifestFile], genuine[signaturesFile])
	f.Fuzz(func(t *testing.T, manifest, signatures string) {
		changed := maps.Clone(genuine)
		changed[manifestFile], changed[signaturesFile] = manifest, signatures
		if opened, err := Open(must(pack(changed)), keys); err == nil && (opened.Sequence != 7 || !maps.Equal(opened.Files, files)) {
			t.Fatalf("opened with sequence %d", opened.Sequence)
		}
	})
}
