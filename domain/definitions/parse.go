package definitions

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqgate/mqgate/domain/source"
)

// MaxEntries is the most entries that one file may have.
const MaxEntries = 500_000

// maxMembers bounds the top level, where RabbitMQ writes about twenty.
const maxMembers = 1000

// Parse reads a definitions file. It fails, with a [*source.Error], only if the
// content is no such file; a faulty entry carries its own error.
func Parse(file string, content []byte) (*Document, error) {
	return ParseForVhost(file, content, "")
}

// ParseForVhost is [Parse] with every exchange, queue and binding put into one
// vhost, whatever the file says.
func ParseForVhost(file string, content []byte, vhost string) (*Document, error) {
	text, err := source.Text(content)
	if err != nil {
		return nil, source.Position{File: file}.Errorf("%w", err)
	}
	p := &parser{
		file:    file,
		text:    text,
		vhost:   vhost,
		decoder: jsontext.NewDecoder(bytes.NewBuffer(text)),
		limited: map[string]bool{},
		line:    1,
	}
	if err := p.document(); err != nil {
		return nil, p.locate(err)
	}
	p.result.Exchanges = slices.DeleteFunc(p.result.Exchanges, builtIn)
	return &p.result, nil
}

type parser struct {
	file    string
	text    []byte
	vhost   string
	decoder *jsontext.Decoder
	result  Document
	entries int
	// limited has the vhosts whose limits are noted already: an export gives them twice.
	limited map[string]bool

	line    int // of the byte at counted
	counted int
}

func (p *parser) document() error {
	if opening, err := p.decoder.ReadToken(); errors.Is(err, io.EOF) {
		return errors.New("it is empty")
	} else if err != nil {
		return err
	} else if opening.Kind() != '{' {
		return errors.New(`want a JSON object with lists such as "queues"`)
	}
	seen := map[string]bool{}
	recognized := false
	for p.decoder.PeekKind() != '}' {
		token, err := p.decoder.ReadToken()
		if err != nil {
			return err
		}
		name := strings.ToLower(token.String())
		if seen[name] {
			return fmt.Errorf("%q is given twice", name)
		}
		if seen[name] = true; len(seen) > maxMembers {
			return fmt.Errorf("more than %d names at the top level", maxMembers)
		}
		known, err := p.member(name)
		if err != nil {
			return err
		}
		recognized = recognized || known
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the document")
	}
	if len(seen) > 0 && !recognized {
		return source.Position{File: p.file, Line: 1}.Errorf(`not a definitions document: it has none of the lists, such as "queues"`)
	}
	return p.ownVhost()
}

// member reads the value of one top-level name, and reports whether the name is RabbitMQ's.
func (p *parser) member(name string) (known bool, err error) {
	if read := p.listReader(name); read != nil {
		return true, p.list(name, read)
	}
	value, err := p.decoder.ReadValue()
	switch {
	case err != nil:
		return false, err
	case name == "limits":
		p.noteLimits(p.vhost, value, p.lineOf(value))
	case name == "rabbit_version", name == "rabbitmq_version":
		return true, nil
	case value.Kind() == '[' && name != "tags" && !empty(value):
		// Most likely a misspelt list, whose entries must not vanish unsaid.
		p.unsupported(KindUnknown, "", name, p.lineOf(value))
	}
	return false, nil
}

func (p *parser) list(name string, read entryReader) error {
	switch opening, err := p.decoder.ReadToken(); {
	case err != nil, opening.Kind() == 'n':
		return err
	case opening.Kind() != '[':
		return fmt.Errorf("%q must be a list", name)
	}
	for p.decoder.PeekKind() != ']' {
		entry, err := p.decoder.ReadValue()
		if err != nil {
			return err
		}
		if p.entries++; p.entries > MaxEntries {
			return fmt.Errorf("more than %d entries; import it in parts", MaxEntries)
		}
		read(entry, p.lineOf(entry))
	}
	_, err := p.decoder.ReadToken()
	return err
}

// lineOf returns the line on which the value just read starts.
func (p *parser) lineOf(value jsontext.Value) int {
	return p.lineAt(int(p.decoder.InputOffset()) - len(value))
}

// lineAt must be given rising offsets, so that each byte is counted once.
func (p *parser) lineAt(offset int) int {
	offset = max(min(offset, len(p.text)), p.counted)
	p.line += bytes.Count(p.text[p.counted:offset], []byte{'\n'})
	p.counted = offset
	return p.line
}

func (p *parser) locate(err error) error {
	if _, located := errors.AsType[*source.Error](err); located {
		return err
	}
	offset := p.decoder.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
		if errors.Is(err, jsontext.ErrDuplicateName) {
			err = fmt.Errorf("%q is given twice", syntax.JSONPointer.LastToken())
		}
	}
	return source.Position{File: p.file, Line: p.lineAt(int(offset))}.Errorf("not a definitions document: %w", err)
}

// empty reports whether a value is absent, null, [] or {}.
func empty(value jsontext.Value) bool {
	return value.Kind() == 'n' || len(bytes.Trim(value, "[]{} \t\r\n")) == 0
}
