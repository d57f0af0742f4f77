// Package document holds a TOML file as a tree that remembers where each value
// stands, so that errors can name a line and edits can leave the rest alone.
//
// The syntax is go-toml's. Its decoder is not used because it keeps no
// positions, matches keys in any letter case, and takes quadratic time on long
// inline arrays and on many unknown keys.
package document

import (
	"github.com/pelletier/go-toml/v2/unstable"
)

// Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	Table Kind = iota
	Array
	String
	Integer
	Float
	Bool
	Time
)

// String names the kind as it reads in a sentence.
func (k Kind) String() string {
	return [...]string{"a table", "a list", "text", "a whole number", "a decimal number", "true or false", "a date or time"}[k]
}

func kindOf(kind unstable.Kind) Kind {
	switch kind { //nolint:exhaustive // the other kinds are dates and times, or no values
	case unstable.InlineTable:
		return Table
	case unstable.Array:
		return Array
	case unstable.String:
		return String
	case unstable.Integer:
		return Integer
	case unstable.Float:
		return Float
	case unstable.Bool:
		return Bool
	}
	return Time
}

// origin is the syntax that made a value. It settles what may be added to it later.
type origin uint8

const (
	literal    origin = iota // after "="; complete
	header                   // by its own [header] or [[header]]
	headerPath               // as the a of [a.b]
	dottedPath               // as the a of a.b = 1
)

// Value is a node of the tree.
type Value struct {
	// Key is the value's name in its table, and "" in an array.
	Key string
	// Text is a string's content, or any other scalar as it is written.
	Text string
	// Items are a table's values or an array's elements, in the file's order.
	Items []*Value
	Line  int
	Kind  Kind

	origin origin
	// start and end are the offsets of "key = value", of a header's key, or of an element.
	start, end uint32
	// index is kept only for tables too long to search.
	index map[string]*Value
}

const longestSearched = 16

// Get returns a table's value for a key, or nil. A nil table is empty.
func (v *Value) Get(key string) *Value {
	if v == nil {
		return nil
	}
	if v.index != nil {
		return v.index[key]
	}
	for _, item := range v.Items {
		if item.Key == key {
			return item
		}
	}
	return nil
}

func (v *Value) put(item *Value) *Value {
	v.Items = append(v.Items, item)
	switch {
	case v.index != nil:
		v.index[item.Key] = item
	case len(v.Items) > longestSearched:
		v.index = make(map[string]*Value)
		for _, known := range v.Items {
			v.index[known.Key] = known
		}
	}
	return item
}

// Document is a parsed file.
type Document struct {
	Root *Value
	text []byte
}
