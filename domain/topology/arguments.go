package topology

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits of one object's arguments. An AMQP frame could not carry more bytes.
const (
	MaxArgumentsBytes = 128 << 10
	MaxArgumentsDepth = 32
)

// Arguments is the optional settings of a queue, exchange or binding. It is a
// JSON object in one spelling, with sorted names and numbers as they were
// written, so == compares two of them. The zero value is the empty object.
type Arguments struct {
	text string
}

// ParseArguments reads a JSON object. As in RabbitMQ, [] and null are empty.
func ParseArguments(text []byte) (Arguments, error) {
	if string(text) == "{}" {
		return Arguments{}, nil
	}
	if err := checkDepth(text); err != nil {
		return Arguments{}, err
	}
	value := jsontext.Value(bytes.Clone(text))
	if err := value.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return Arguments{}, err
	}
	switch spelled := string(value); {
	case spelled == "{}", spelled == "[]", spelled == "null":
		return Arguments{}, nil
	case value.Kind() != '{':
		return Arguments{}, errors.New("want an object")
	case len(spelled) > MaxArgumentsBytes:
		return Arguments{}, fmt.Errorf("larger than %d bytes", MaxArgumentsBytes)
	default:
		return Arguments{spelled}, nil
	}
}

func checkDepth(text []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for decoder.StackDepth() <= MaxArgumentsDepth {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("nested deeper than %d levels", MaxArgumentsDepth)
}

// Empty reports whether there is no argument.
func (a Arguments) Empty() bool { return a.text == "" }

// String returns the JSON object.
func (a Arguments) String() string {
	if a.Empty() {
		return "{}"
	}
	return a.text
}

// MarshalJSON returns the JSON object.
func (a Arguments) MarshalJSON() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalJSON is [ParseArguments].
func (a *Arguments) UnmarshalJSON(text []byte) (err error) {
	*a, err = ParseArguments(text)
	return err
}

// All yields the arguments, sorted by name.
func (a Arguments) All() iter.Seq2[string, Value] { return Value(a.text).Members() }

// Get returns an argument's value, or "" if there is none of that name.
func (a Arguments) Get(name string) Value {
	for found, value := range a.All() {
		if found == name {
			return value
		}
	}
	return ""
}

// Differing lists, sorted, the names whose values are not the same in a and other.
func (a Arguments) Differing(other Arguments) (names []string) {
	if a == other {
		return nil
	}
	unmatched := maps.Collect(other.All())
	for name, value := range a.All() {
		if unmatched[name] == value {
			delete(unmatched, name)
		} else {
			unmatched[name] = value
		}
	}
	return slices.Sorted(maps.Keys(unmatched))
}

// WithQueueType returns the arguments with x-queue-type set, unless it already is.
func (a Arguments) WithQueueType(queueType QueueType) Arguments {
	if a.Get(QueueTypeArgument) != "" {
		return a
	}
	// Neither step can fail: quoting replaces bad bytes, and a.text is valid JSON.
	value, _ := jsontext.AppendQuote([]byte(`{"`+QueueTypeArgument+`":`), queueType)
	if a.Empty() {
		return Arguments{string(value) + "}"}
	}
	joined := jsontext.Value(string(value) + "," + a.text[1:])
	_ = joined.Format(jsontext.ReorderRawObjects(true))
	return Arguments{string(joined)}
}

// Value is the JSON text of one value, without spaces.
type Value string

// Type names the AMQP type that RabbitMQ gives the value: longstr, long,
// double, bool, array, table or void.
func (v Value) Type() string {
	switch jsontext.Value(v).Kind() {
	case '"':
		return "longstr"
	case 't', 'f':
		return "bool"
	case '[':
		return "array"
	case '{':
		return "table"
	case '0':
		if strings.ContainsAny(string(v), ".eE") {
			return "double"
		}
		return "long"
	default:
		return "void"
	}
}

// Text returns the value if it is a string.
func (v Value) Text() (string, bool) {
	text, err := jsontext.AppendUnquote(nil, v)
	return string(text), err == nil
}

// Integer returns the value if it is an integer of at most 64 bits.
func (v Value) Integer() (int64, bool) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	return n, err == nil
}

// Members yields the names and values of an object, and nothing for any other value.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !strings.HasPrefix(string(v), "{") {
			return
		}
		decoder := jsontext.NewDecoder(bytes.NewBufferString(string(v)), jsontext.AllowDuplicateNames(true))
		for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
			token, _ := decoder.ReadToken() // a failure shows again below
			name := token.String()
			var value jsontext.Value
			if value, err = decoder.ReadValue(); err != nil || !yield(name, Value(value)) {
				return
			}
		}
	}
}

// Plain returns a string without its quotes, and any other value as it is.
func (v Value) Plain() string {
	if text, ok := v.Text(); ok {
		return text
	}
	return string(v)
}

// Arguments that mqgate itself looks at.
const (
	QueueTypeArgument  = "x-queue-type"
	DeadLetterExchange = "x-dead-letter-exchange"
	AlternateExchange  = "alternate-exchange"
)
