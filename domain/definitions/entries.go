package definitions

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqgate/mqgate/domain/topology"
)

type entryReader func(entry jsontext.Value, line int)

// listReader returns what reads the entries of a top-level list, or nil.
func (p *parser) listReader(list string) entryReader {
	switch list {
	case "vhosts":
		return collect(&p.result.Vhosts, p.vhostEntry)
	case "users":
		return collect(&p.result.Users, p.user)
	case "permissions":
		return collect(&p.result.Permissions, permission)
	case "exchanges":
		return collect(&p.result.Exchanges, p.exchange)
	case "queues":
		return collect(&p.result.Queues, p.queue)
	case "bindings":
		return collect(&p.result.Bindings, p.binding)
	case "policies":
		return p.setting(KindPolicy)
	case "operator_policies":
		return p.setting(KindOperatorPolicy)
	case "topic_permissions":
		return p.setting(KindTopicPermission)
	case "parameters":
		return p.setting(KindParameter)
	case "global_parameters":
		return p.globalParameter
	}
	return nil
}

func collect[T any](entries *[]Entry[T], read func(*fields, int) T) entryReader {
	return func(entry jsontext.Value, line int) {
		f := readFields(entry)
		value := read(f, line)
		*entries = append(*entries, Entry[T]{Value: value, Line: line, Err: f.err})
	}
}

func (p *parser) vhostOf(f *fields) string {
	if p.vhost != "" {
		return p.vhost
	}
	return f.required("vhost", f.members.Vhost)
}

func (p *parser) vhostEntry(f *fields, line int) topology.Vhost {
	vhost := f.vhostWithMetadata(f.required("name", f.members.Name))
	p.noteLimits(vhost.Name, f.members.Limits, line)
	return vhost
}

// vhostWithMetadata reads settings that releases put beside the name, under
// "metadata", or in both places.
func (f *fields) vhostWithMetadata(name string) topology.Vhost {
	vhost := f.vhostSettings(name)
	if empty(f.members.Metadata) {
		return vhost
	}
	metadata := readFields(f.members.Metadata)
	nested := metadata.vhostSettings(name)
	f.fail(metadata.err)
	nested.Description = cmp.Or(nested.Description, vhost.Description)
	nested.DefaultQueueType = cmp.Or(nested.DefaultQueueType, vhost.DefaultQueueType)
	if len(nested.Tags) == 0 {
		nested.Tags = vhost.Tags
	}
	return nested
}

// ownVhost reads the settings that a one-vhost export has at its top level.
func (p *parser) ownVhost() error {
	if p.vhost == "" {
		return nil
	}
	f := readFields(p.text)
	vhost := f.vhostWithMetadata(p.vhost)
	if vhost.Description != "" || len(vhost.Tags) > 0 || cmp.Or(vhost.DefaultQueueType, topology.Classic) != topology.Classic {
		p.result.Vhosts = append(p.result.Vhosts, Entry[topology.Vhost]{Value: vhost, Line: 1})
	}
	return f.err
}

func (p *parser) user(f *fields, line int) User {
	user := User{
		Name:             f.required("name", f.members.Name),
		Tags:             sortedSet(f.tags()),
		Password:         f.text("password", f.members.Password),
		PasswordHash:     f.text("password_hash", f.members.PasswordHash),
		HashingAlgorithm: cmp.Or(f.text("hashing_algorithm", f.members.HashingAlgorithm), DefaultHashing),
	}
	if absent(f.members.Tags) {
		f.required("tags", nil)
	}
	if !empty(f.members.Limits) {
		p.unsupported(KindUserLimit, "", user.Name, line)
	}
	return user
}

func permission(f *fields, _ int) Permission {
	entry := Permission{
		User:      f.required("user", f.members.User),
		Vhost:     f.required("vhost", f.members.Vhost),
		Configure: f.required("configure", f.members.Configure),
		Write:     f.required("write", f.members.Write),
		Read:      f.required("read", f.members.Read),
	}
	if entry.Vhost == "" { // in a configuration it would stand for every vhost
		f.fail(errors.New(`the field "vhost" is empty`))
	}
	return entry
}

func (p *parser) exchange(f *fields, _ int) topology.Exchange {
	name := f.required("name", f.members.Name)
	exchange := f.exchangeSettings(p.vhostOf(f), name, true)
	f.required("type", f.members.Type)
	return exchange
}

// builtIn picks the exchanges that some releases export though nobody can declare them.
func builtIn(entry Entry[topology.Exchange]) bool {
	name := entry.Value.Name
	return name == "amq.rabbitmq.log" || name == "amq.rabbitmq.trace" || name == topology.DefaultExchange && entry.Err == nil
}

func (p *parser) queue(f *fields, _ int) topology.Queue {
	name := f.required("name", f.members.Name)
	queue := f.queueSettings(p.vhostOf(f), name, true)
	queue.Type = topology.QueueType(f.text("type", f.members.Type))
	return queue
}

func (p *parser) binding(f *fields, _ int) topology.Binding {
	binding := topology.Binding{
		Vhost:           p.vhostOf(f),
		Source:          f.required("source", f.members.Source),
		Destination:     f.required("destination", f.members.Destination),
		DestinationType: topology.Kind(strings.ToLower(f.required("destination_type", f.members.DestinationType))),
		RoutingKey:      f.text("routing_key", f.members.RoutingKey),
		Arguments:       f.arguments(),
	}
	if binding.DestinationType != topology.KindQueue && binding.DestinationType != topology.KindExchange {
		f.fail(errors.New(`the field "destination_type" must be "queue" or "exchange"`))
	}
	return binding
}

// setting notes a policy, parameter or topic permission.
func (p *parser) setting(kind Kind) entryReader {
	return func(entry jsontext.Value, line int) {
		f := readFields(entry)
		vhost, name := p.vhostOf(f), cmp.Or(f.text("name", f.members.Name), f.text("user", f.members.User))
		switch f.text("component", f.members.Component) {
		case "vhost-limits":
			p.noteLimits(vhost, f.members.Value, line)
		case "operator_policy":
			p.unsupported(KindOperatorPolicy, vhost, name, line)
		default:
			p.unsupported(kind, vhost, name, line)
		}
	}
}

func (p *parser) globalParameter(entry jsontext.Value, line int) {
	f := readFields(entry)
	name := f.text("name", f.members.Name)
	inEveryExport := name == "internal_cluster_id" || name == "cluster_tags" && empty(f.members.Value)
	if !inEveryExport {
		p.unsupported(KindGlobalParameter, "", name, line)
	}
}

func (p *parser) noteLimits(vhost string, limits jsontext.Value, line int) {
	if empty(limits) || p.limited[vhost] {
		return
	}
	p.limited[vhost] = true
	p.unsupported(KindVhostLimit, vhost, "limits", line)
}

func (p *parser) unsupported(kind Kind, vhost, name string, line int) {
	p.result.Unsupported = append(p.result.Unsupported, Unsupported{Kind: kind, Vhost: vhost, Name: name, Line: line})
}
