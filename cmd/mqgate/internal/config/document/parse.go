package document

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/mqgate/mqgate/domain/source"
)

// Parse reads UTF-8 text. Its errors are at a line of the named file, and quote no value.
func Parse(name string, text []byte) (*Document, error) {
	text = text[:len(text):len(text)]
	b := builder{name: name, text: text, line: 1, keys: make(map[string]string)}
	b.parser.Reset(text)
	root := &Value{Kind: Table, origin: header}
	section := root
	for b.parser.NextExpression() {
		var err error
		if expression := b.parser.Expression(); expression.Kind == unstable.KeyValue {
			err = b.assign(section, expression)
		} else {
			section, err = b.open(root, expression)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := b.parser.Error(); err != nil {
		return nil, b.syntaxError(err)
	}
	return &Document{Root: root, text: text}, nil
}

type builder struct {
	parser unstable.Parser
	name   string
	text   []byte
	// line is that of offset, which only moves forward.
	line   int
	offset uint32
	// keys and spare save an allocation or two per value.
	keys  map[string]string
	spare []Value
}

func (b *builder) lineAt(offset uint32) int {
	if offset > b.offset {
		b.line += bytes.Count(b.text[b.offset:offset], []byte("\n"))
		b.offset = offset
	}
	return b.line
}

func (b *builder) newValue(key []byte, kind Kind, made origin, at unstable.Range) *Value {
	name, known := b.keys[string(key)]
	if !known {
		name = string(key)
		b.keys[name] = name
	}
	if len(b.spare) == 0 {
		b.spare = make([]Value, 64)
	}
	value := &b.spare[0]
	b.spare = b.spare[1:]
	*value = Value{Key: name, Kind: kind, origin: made, Line: b.lineAt(at.Offset), start: at.Offset, end: at.Offset + at.Length}
	if kind == Table {
		value.Items = make([]*Value, 0, 4)
	}
	return value
}

// maxKeyParts keeps the tree shallow enough for recursion.
const maxKeyParts = 32

// descend follows all but the last part of a dotted key, and returns the last.
func (b *builder) descend(table *Value, expression *unstable.Node, made origin) (*Value, *unstable.Node, error) {
	parts := expression.Key()
	for depth := 1; parts.Next() && !parts.IsLast(); depth++ {
		part := parts.Node()
		next := table.Get(string(part.Data))
		switch {
		case depth == maxKeyParts:
			return nil, nil, b.at(part).Errorf("a key has more than %d parts", maxKeyParts)
		case next == nil:
			next = table.put(b.newValue(part.Data, Table, made, part.Raw))
		case next.origin == literal, made == dottedPath && next.origin != dottedPath:
			return nil, nil, b.redefined(part, next)
		case next.Kind == Array:
			next = next.Items[len(next.Items)-1]
		}
		table = next
	}
	return table, parts.Node(), nil
}

// open handles a header, and returns the table that the following lines fill.
func (b *builder) open(root *Value, expression *unstable.Node) (*Value, error) {
	parent, key, err := b.descend(root, expression, headerPath)
	if err != nil {
		return nil, err
	}
	known := parent.Get(string(key.Data))
	if expression.Kind == unstable.ArrayTable {
		if known == nil {
			known = parent.put(b.newValue(key.Data, Array, header, key.Raw))
		}
		if known.Kind != Array || known.origin != header {
			return nil, b.redefined(key, known)
		}
		element := b.newValue(nil, Table, header, key.Raw)
		known.Items = append(known.Items, element)
		return element, nil
	}
	if known == nil {
		return parent.put(b.newValue(key.Data, Table, header, key.Raw)), nil
	}
	if known.origin != headerPath {
		return nil, b.redefined(key, known)
	}
	known.origin, known.Line = header, b.lineAt(key.Raw.Offset)
	return known, nil
}

func (b *builder) assign(table *Value, expression *unstable.Node) error {
	parent, key, err := b.descend(table, expression, dottedPath)
	if err != nil {
		return err
	}
	if known := parent.Get(string(key.Data)); known != nil {
		return b.redefined(key, known)
	}
	node := expression.Value()
	return b.fill(parent.put(b.newValue(key.Data, kindOf(node.Kind), literal, expression.Raw)), node)
}

func (b *builder) fill(value *Value, node *unstable.Node) error {
	if value.Kind != Table && value.Kind != Array {
		value.Text = string(node.Data)
		return nil
	}
	for children := node.Children(); children.Next(); {
		var err error
		if child := children.Node(); value.Kind == Table {
			err = b.assign(value, child)
		} else {
			element := b.newValue(nil, kindOf(child.Kind), literal, child.Raw)
			value.Items = append(value.Items, element)
			err = b.fill(element, child)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) at(node *unstable.Node) source.Position {
	return source.Position{File: b.name, Line: b.lineAt(node.Raw.Offset)}
}

func (b *builder) redefined(key *unstable.Node, known *Value) error {
	return b.at(key).Errorf("%q is already set on line %d", known.Key, known.Line)
}

// quotedCharacter finds where go-toml quotes the input, which may be a secret.
var quotedCharacter = regexp.MustCompile(`(:| but got)? U\+[0-9A-F]{4,}( '.')?`)

func (b *builder) syntaxError(err error) error {
	fault, ok := errors.AsType[*unstable.ParserError](err)
	if !ok {
		return source.Position{File: b.name}.Errorf("%w", err)
	}
	// The highlight is a slice of the text, so its capacity tells where it starts.
	offset := min(max(len(b.text)-cap(fault.Highlight), 0), len(b.text))
	message := quotedCharacter.ReplaceAllString(fault.Message, "")
	switch {
	case bytes.IndexAny(b.text[offset:], "“”„‘’") == 0:
		message = `a typographic quote: use " or '`
	case bytes.HasPrefix(b.text[offset:], []byte("\u00a0")):
		message = "a no-break space: use a plain one"
	case strings.Contains(message, "escape"):
		message += `: double the backslash, or put the text in 'single quotes'`
	case strings.Contains(message, "UTF-8"):
		message += ": save the file as UTF-8"
	case strings.Contains(message, "start of value"), strings.Contains(message, "keyword"):
		message = "expected a value: text needs quotes, and true and false are lower case"
	}
	line := 1 + bytes.Count(b.text[:offset], []byte("\n"))
	return source.Position{File: b.name, Line: line}.Errorf("not valid TOML: %s", message)
}
