// Package definitions reads, imports and writes RabbitMQ's definitions files.
package definitions

import "github.com/mqgate/mqgate/domain/topology"

// Document is a definitions file, with RabbitMQ's defaults for what it leaves out.
type Document struct {
	Vhosts      []Entry[topology.Vhost]
	Users       []Entry[User]
	Permissions []Entry[Permission]
	Exchanges   []Entry[topology.Exchange]
	Queues      []Entry[topology.Queue]
	Bindings    []Entry[topology.Binding]
	// Unsupported is all else that would have an effect in RabbitMQ.
	Unsupported []Unsupported
}

// Entry is one element of a list in the file.
type Entry[T any] struct {
	Value T
	Line  int
	// Err says why the entry cannot be used. Value then has the names that could be read.
	Err error
}

// User is a user as RabbitMQ exports it.
type User struct {
	Name string
	// Tags is sorted and has no repeats.
	Tags []string
	// Password is set in hand-written files, PasswordHash in exports. A user
	// with neither cannot log in with a password.
	Password     string
	PasswordHash string
	// HashingAlgorithm is RabbitMQ's name for it, by default [DefaultHashing].
	HashingAlgorithm string
}

// DefaultHashing is the algorithm of a password hash that names none.
const DefaultHashing = "rabbit_password_hashing_sha256"

// Permission is a user's three patterns in one vhost. They are not yet compiled.
type Permission struct {
	User      string `json:"user"`
	Vhost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// Kind is a kind of entry, as an import's report names it.
type Kind string

// The kinds of entry.
const (
	KindVhost           Kind = "vhost"
	KindUser            Kind = "user"
	KindPermission      Kind = "permission"
	KindExchange        Kind = "exchange"
	KindQueue           Kind = "queue"
	KindBinding         Kind = "binding"
	KindPolicy          Kind = "policy"
	KindOperatorPolicy  Kind = "operator_policy"
	KindParameter       Kind = "parameter"
	KindGlobalParameter Kind = "global_parameter"
	KindTopicPermission Kind = "topic_permission"
	KindVhostLimit      Kind = "vhost_limit"
	KindUserLimit       Kind = "user_limit"
	KindUnknown         Kind = "unknown"
)

// Unsupported is an entry that mqgate does not apply.
type Unsupported struct {
	Kind  Kind
	Vhost string
	Name  string
	Line  int
}
