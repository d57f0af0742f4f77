package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
	"github.com/mqgate/mqgate/domain/source"
)

// file is the main file or an included one.
type file struct {
	// name is for messages; path and dir are absolute.
	name, path, dir string
	// content is as it is stored, in whatever encoding.
	content  []byte
	document *document.Document
}

func (f *file) at(value *document.Value) source.Position {
	if value == nil {
		return source.Position{File: f.name}
	}
	return source.Position{File: f.name, Line: value.Line}
}

const maxFileBytes = 256 << 20

// readFile reads a file of bounded size. Its errors leave out the path, which
// the caller names better.
func readFile(path string) ([]byte, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer handle.Close()
	tooLarge := fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)
	if info, err := handle.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(handle, maxFileBytes+1)) // A pipe tells no size.
	if len(content) > maxFileBytes {
		return nil, tooLarge
	}
	return content, withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// open parses a file and returns its top level, or nil after a fault.
func (l *loader) open(name, path string) *section {
	opened := &file{name: name, path: path, dir: filepath.Dir(path)}
	var text []byte
	var err error
	if draft, drafted := l.drafts[path]; drafted {
		opened.content = draft
	} else {
		opened.content, err = readFile(path)
	}
	if err == nil {
		text, err = source.Text(opened.content)
	}
	if err != nil {
		l.fail(opened.at(nil).Errorf("%w", err))
		return nil
	}
	if opened.document, err = document.Parse(name, text); err != nil {
		l.fail(err)
		return nil
	}
	l.files, l.config.Sources.texts[path] = append(l.files, opened), Secret{new(string(text))}
	l.checkNotCutShort(opened, l.config.Sources.texts[path].Reveal())
	return &section{loader: l, file: opened, table: opened.document.Root}
}

func (l *loader) openMain(name string) *section {
	path, err := filepath.Abs(name)
	if err != nil {
		l.fail(err)
		return nil
	}
	l.config.Sources.Files = append(l.config.Sources.Files, path)
	top := l.open(name, path)
	// An emptied file would otherwise mean the built-in policy, without the team's own rules.
	if top != nil && len(top.table.Items) == 0 {
		l.fail(top.file.at(nil).Errorf("the file has no settings"))
		return nil
	}
	return top
}

// openIncluded returns the top level of each included file, and whether all could be read.
func (l *loader) openIncluded() (tops []*section, complete bool) {
	faults := len(l.faults)
	seen := map[string]bool{l.top.file.path: true}
	for _, pattern := range l.top.elements("include", `a list of patterns, as in ["tenants/*.toml"]`, document.String) {
		for _, path := range l.expand(pattern) {
			if seen[path] {
				continue
			}
			seen[path] = true
			if top := l.open(l.displayName(path), path); top != nil {
				tops = append(tops, top)
			}
		}
	}
	return tops, len(l.faults) == faults
}

// globQuoter keeps the name of the configuration's own folder from acting as a pattern.
var globQuoter = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (l *loader) expand(pattern *document.Value) []string {
	glob := resolve(globQuoter.Replace(l.top.file.dir), pattern.Text)
	matches, err := filepath.Glob(glob)
	switch {
	case err != nil || pattern.Text == "":
		l.top.failAt(pattern, "include", "%q is not a valid pattern", pattern.Text)
		return nil
	case strings.Contains(pattern.Text, "**"):
		l.top.failAt(pattern, "include", "%q: ** is not supported; give each depth, as in */*.toml", pattern.Text)
		return nil
	}
	l.config.Sources.Globs = append(l.config.Sources.Globs, glob)
	if !strings.ContainsAny(pattern.Text, "*?[") {
		return []string{resolve(l.top.file.dir, pattern.Text)}
	}
	for draft := range l.drafts {
		if matched, _ := filepath.Match(glob, draft); matched {
			matches = append(matches, draft)
		}
	}
	// As in a shell, a wildcard passes over hidden files: editors' locks, and drafts of our own edits.
	var paths []string
	for _, path := range matches {
		if !strings.HasPrefix(filepath.Base(path), ".") || strings.HasPrefix(filepath.Base(glob), ".") {
			paths = append(paths, path)
		}
	}
	return paths
}

// displayName names an included file from where the main file was named.
func (l *loader) displayName(path string) string {
	if relative, err := filepath.Rel(l.top.file.dir, path); err == nil && filepath.IsLocal(relative) {
		return filepath.Join(filepath.Dir(l.top.file.name), relative)
	}
	return path
}
