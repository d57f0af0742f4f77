package input

import (
	"encoding/json"
	"fmt"
)

// Effects is the set of things that a request does to messages, where its
// class does not tell: a transaction can publish, ack or both.
type Effects uint8

// The effects.
const (
	Ack Effects = 1 << iota
	Publish
)

var effectNames = [...][]string{0: {}, Ack: {"ack"}, Publish: {"publish"}, Ack | Publish: {"ack", "publish"}}

// Names lists the effects as a policy sees them. The caller must not change the list.
func (e Effects) Names() []string { return effectNames[e] }

// MarshalJSON writes the list of names.
func (e Effects) MarshalJSON() ([]byte, error) { return json.Marshal(e.Names()) }

// UnmarshalJSON reads a list of names.
func (e *Effects) UnmarshalJSON(text []byte) (err error) {
	var names []string
	if err = json.Unmarshal(text, &names); err == nil {
		*e, err = ParseEffects(names)
	}
	return err
}

// ParseEffects is the reverse of [Effects.Names].
func ParseEffects(names []string) (Effects, error) {
	var effects Effects
	for _, name := range names {
		switch name {
		case "ack":
			effects |= Ack
		case "publish":
			effects |= Publish
		default:
			return 0, fmt.Errorf("effect %q: want ack or publish", name)
		}
	}
	return effects, nil
}
