package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mqgate/mqgate/domain/source"
	"github.com/mqgate/mqgate/engine/internal/grants"
	"github.com/mqgate/mqgate/engine/internal/rules"
	"github.com/mqgate/mqgate/policies"
)

const (
	maxFileBytes   = 64 << 20
	maxFolderDepth = 16
)

// Files is the text of a policy folder, by slash-separated path: Rego, data
// with the route tables, the Casbin model and the grants.
type Files map[string]string

// ReadFiles reads a policy folder, or the built-in policy if dir is "".
func ReadFiles(dir string) (Files, error) {
	if dir == "" {
		return ReadFS(policies.Files)
	}
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("policy folder: %w", err)
	}
	return ReadFS(os.DirFS(dir))
}

// ReadFS reads a policy folder. It follows links, and passes over names that
// start with a dot, where editors and Kubernetes keep second copies.
func ReadFS(folder fs.FS) (Files, error) {
	files := Files{}
	return files, files.readFolder(folder, ".")
}

func (f Files) readFolder(folder fs.FS, dir string) error {
	if strings.Count(dir, "/") >= maxFolderDepth {
		return source.Position{File: dir}.Errorf("folders are nested more than %d deep: is a link going round?", maxFolderDepth)
	}
	entries, err := fs.ReadDir(folder, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := f.readEntry(folder, path.Join(dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (f Files) readEntry(folder fs.FS, name string) error {
	at := source.Position{File: name}
	info, err := fs.Stat(folder, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !isPolicyFile(name):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return f.readFolder(folder, name)
	case strings.HasSuffix(strings.ToLower(name), ".rego.txt"):
		return at.Errorf("the rules in it would never be read: rename it to end in .rego")
	case name != grants.File && strings.EqualFold(path.Base(name), grants.File):
		return at.Errorf("the lines in it would never be read: they belong in %s at the top of the folder", grants.File)
	case !isPolicyFile(name):
		return nil
	case !info.Mode().IsRegular() || info.Size() > maxFileBytes:
		return at.Errorf("want a plain file of at most %d MiB", maxFileBytes>>20)
	}
	content, err := fs.ReadFile(folder, name)
	if err != nil {
		return err
	}
	return f.Set(name, content)
}

// Set puts a file's content into the folder as text, however it was saved.
func (f Files) Set(name string, content []byte) error {
	text, err := source.Text(content)
	if err != nil {
		return source.Position{File: name}.Errorf("%w", err)
	}
	f[name] = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	if valid := bytes.ToValidUTF8(text, nil); !utf8.Valid(text) {
		same := 0
		for same < len(valid) && valid[same] == text[same] {
			same++
		}
		return source.Position{File: name, Line: 1 + bytes.Count(text[:same], []byte("\n"))}.Errorf("the text is not UTF-8: save the file as UTF-8")
	}
	return nil
}

func isPolicyFile(name string) bool {
	return isRego(name) || isData(name) || name == grants.File || name == grants.ModelFile
}

func isRego(name string) bool { return strings.EqualFold(path.Ext(name), ".rego") }

func isData(name string) bool {
	return slices.Contains([]string{"data.json", "data.yaml", "data.yml"}, path.Base(name))
}

func (f Files) rego() rules.Source {
	src := rules.Source{Modules: map[string][]byte{}, Data: map[string][]byte{}}
	for name, text := range f {
		if isRego(name) {
			src.Modules[name] = []byte(text)
		} else if isData(name) {
			src.Data[name] = []byte(text)
		}
	}
	return src
}

// mentions reports whether a string in the Rego starts with a word.
func (f Files) mentions(word string) bool {
	for name, text := range f {
		if isRego(name) && !strings.HasSuffix(name, "_test.rego") &&
			(strings.Contains(text, `"`+word+`"`) || strings.Contains(text, `"`+word+`:`)) {
			return true
		}
	}
	return false
}

// RevisionID names the revision that these files and options load as.
func (f Files) RevisionID(options Options) string {
	hash := sha256.New()
	fmt.Fprintln(hash, options.WithoutGrants)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(hash, "%q %d\n%s", name, len(f[name]), f[name])
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
