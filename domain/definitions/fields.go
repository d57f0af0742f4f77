package definitions

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqgate/mqgate/domain/topology"
)

// fields is one JSON object, read as leniently as RabbitMQ does. It keeps the
// first fault and reads on, so that a faulty entry can still be named.
type fields struct {
	members members
	err     error
}

// members has every name that an entry of any kind is asked for.
type members struct {
	Name             jsontext.Value `json:"name"`
	Vhost            jsontext.Value `json:"vhost"`
	Type             jsontext.Value `json:"type"`
	Durable          jsontext.Value `json:"durable"`
	AutoDelete       jsontext.Value `json:"auto_delete"`
	Internal         jsontext.Value `json:"internal"`
	Arguments        jsontext.Value `json:"arguments"`
	Source           jsontext.Value `json:"source"`
	Destination      jsontext.Value `json:"destination"`
	DestinationType  jsontext.Value `json:"destination_type"`
	RoutingKey       jsontext.Value `json:"routing_key"`
	Description      jsontext.Value `json:"description"`
	Tags             jsontext.Value `json:"tags"`
	DefaultQueueType jsontext.Value `json:"default_queue_type"`
	Metadata         jsontext.Value `json:"metadata"`
	Limits           jsontext.Value `json:"limits"`
	Password         jsontext.Value `json:"password"`
	PasswordHash     jsontext.Value `json:"password_hash"`
	HashingAlgorithm jsontext.Value `json:"hashing_algorithm"`
	User             jsontext.Value `json:"user"`
	Configure        jsontext.Value `json:"configure"`
	Write            jsontext.Value `json:"write"`
	Read             jsontext.Value `json:"read"`
	Component        jsontext.Value `json:"component"`
	Value            jsontext.Value `json:"value"`
}

func readFields(object jsontext.Value) *fields {
	f := &fields{}
	if object.Kind() != '{' {
		f.fail(errors.New("the entry must be a JSON object"))
	} else if err := json.Unmarshal(object, &f.members, json.MatchCaseInsensitiveNames(true)); err != nil {
		f.fail(errors.New("a field is given twice, in different spellings"))
	}
	return f
}

func (f *fields) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func absent(value jsontext.Value) bool { return len(value) == 0 || value.Kind() == 'n' }

func (f *fields) required(name string, value jsontext.Value) string {
	if absent(value) {
		f.fail(fmt.Errorf("the field %q is missing", name))
	}
	return f.text(name, value)
}

func (f *fields) text(name string, value jsontext.Value) string {
	if absent(value) {
		return ""
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		f.fail(fmt.Errorf("the field %q must be a string", name))
		return ""
	}
	return string(text)
}

func (f *fields) flag(name string, value jsontext.Value, otherwise bool) bool {
	switch strings.ToLower(string(value)) {
	case "true", `"true"`:
		return true
	case "false", `"false"`:
		return false
	case "", "null":
	default:
		f.fail(fmt.Errorf("the field %q must be true or false", name))
	}
	return otherwise
}

// tags reads a list of strings, or one string with commas.
func (f *fields) tags() (tags []string) {
	var given []string
	if value := f.members.Tags; value.Kind() != '[' {
		given = strings.Split(f.text("tags", value), ",")
	} else if json.Unmarshal(value, &given) != nil {
		f.fail(errors.New(`the field "tags" must be a list of strings`))
	}
	for _, tag := range given {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

func (f *fields) arguments() topology.Arguments {
	if absent(f.members.Arguments) {
		return topology.Arguments{}
	}
	arguments, err := topology.ParseArguments(f.members.Arguments)
	if err != nil {
		f.fail(fmt.Errorf(`the field "arguments": %w`, err))
	}
	return arguments
}

func (f *fields) vhostSettings(name string) topology.Vhost {
	vhost := topology.Vhost{
		Name:             name,
		Description:      f.text("description", f.members.Description),
		Tags:             f.tags(),
		DefaultQueueType: topology.QueueType(f.text("default_queue_type", f.members.DefaultQueueType)),
	}
	if vhost.DefaultQueueType == "undefined" { // how Erlang exports an unset one
		vhost.DefaultQueueType = ""
	}
	return vhost
}

func (f *fields) queueSettings(vhost, name string, durable bool) topology.Queue {
	return topology.Queue{
		Vhost:      vhost,
		Name:       name,
		Durable:    f.flag("durable", f.members.Durable, durable),
		AutoDelete: f.flag("auto_delete", f.members.AutoDelete, false),
		Arguments:  f.arguments(),
	}
}

func (f *fields) exchangeSettings(vhost, name string, durable bool) topology.Exchange {
	return topology.Exchange{
		Vhost:      vhost,
		Name:       name,
		Type:       f.text("type", f.members.Type),
		Durable:    f.flag("durable", f.members.Durable, durable),
		AutoDelete: f.flag("auto_delete", f.members.AutoDelete, false),
		Internal:   f.flag("internal", f.members.Internal, false),
		Arguments:  f.arguments(),
	}
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
