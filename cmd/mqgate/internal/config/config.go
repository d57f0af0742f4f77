// Package config reads and edits mqgate's configuration: one TOML file, the
// files that it includes, and the secrets that they point to.
package config

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
)

// Config is a valid configuration with its defaults applied. The paths in it are absolute.
type Config struct {
	// Path is the main file, as the caller named it.
	Path    string
	DataDir string `key:"data_dir"`
	// PolicyDir is "" for the built-in policy.
	PolicyDir string
	// ShadowPolicyDir is "" when no candidate runs beside the live policy.
	ShadowPolicyDir string
	Grants          bool
	BehindTLSProxy  bool           `key:"behind_tls_proxy"`
	TrustedProxies  []netip.Prefix `key:"trusted_proxies"`
	ShutdownTimeout time.Duration  `key:"shutdown_timeout"`
	// ShutdownDelay is how long /readyz fails before the listeners close.
	ShutdownDelay time.Duration `key:"shutdown_delay"`

	Log        Log
	Limits     Limits
	Audit      Audit
	Bundle     Bundle
	Cluster    Cluster
	TLS        TLS
	Admin      Admin
	Management Management
	RabbitMQ   RabbitMQ
	Gateway    Gateway

	// Directory holds the users, plans, tenants and keys, the management
	// listener's login mode, and the gateway's operator settings.
	Directory *identity.Directory
	Sources   Sources
	// Warnings are about settings that are valid, but probably not meant.
	Warnings []error
}

// Sources is what to watch for a change of the configuration.
type Sources struct {
	// Files are the main file, and the secrets, certificates and key sets that are named.
	Files []string
	// Globs are the include patterns.
	Globs []string

	// texts holds each TOML file by its path, for [Config.Reload].
	texts map[string]Secret
}

// Log is the process log.
type Log struct {
	Level slog.Level
	// Format is [LogText] or [LogJSON].
	Format string
}

// The formats of the process log.
const (
	LogText = "text"
	LogJSON = "json"
)

// Limits bound what clients can take from each listener.
type Limits struct {
	MaxHeaderBytes int
	MaxConnections int
	ReadTimeout    time.Duration
	WriteTimeout   time.Duration
	IdleTimeout    time.Duration
	// BufferedBodyBytes is shared by all request bodies that are in memory at once.
	BufferedBodyBytes int64
}

// Audit is the audit log.
type Audit struct {
	// SyncAlways syncs each record before its request goes on, not once a second.
	SyncAlways bool
	// SigningKey is the private key's file, or "" for one in the data folder.
	SigningKey string
	// Retention is 0 to keep everything.
	Retention    time.Duration
	SegmentBytes int64
}

// Cluster names the stores of a fleet. Both are set, or neither is.
type Cluster struct {
	PostgresURL Secret
	ValkeyURL   Secret
}

// Enabled reports whether this node is part of a fleet.
func (c Cluster) Enabled() bool { return c.PostgresURL.IsSet() }

// TLS applies to every listener. Files that the mode does not use are "".
type TLS struct {
	// Mode is [TLSNone], [TLSServer] or [TLSMutual].
	Mode     string
	Cert     string
	Key      string
	ClientCA string
}

// The TLS modes.
const (
	TLSNone   = "none"
	TLSServer = "tls"
	TLSMutual = "mtls"
)

// Token says which JWTs a listener accepts. Exactly one of JWKSURL, JWKSFile
// and Secret is set. A listener without a token section has a nil Token, and
// accepts none.
type Token struct {
	Issuer      string
	Audience    string
	Algorithms  []string
	GroupsClaim string
	// TagsClaim is set for the admin listener only.
	TagsClaim string
	JWKSURL   string
	JWKSFile  string
	Secret    Secret
}

// Admin is the listener for health, metrics, decisions and the console.
type Admin struct {
	Listen string
	Token  *Token
}

// Management is the listener for RabbitMQ's management API.
type Management struct {
	Enable bool
	Listen string
	// Broker is [BrokerEmbedded] or [BrokerRabbitMQ].
	Broker string
	// API is [APICore] or [APIExtended].
	API   string
	Token *Token
}

// The brokers and API levels of the management listener.
const (
	BrokerEmbedded = "embedded"
	BrokerRabbitMQ = "rabbitmq"
	APICore        = "core"
	APIExtended    = "extended"
)

// RabbitMQ is the real broker behind the management listener.
type RabbitMQ struct {
	ManagementURL string
	AMQPURL       string
	Username      string
	Password      Secret
}

// Gateway is the tenants' listener in front of Queen MQ.
type Gateway struct {
	Enable          bool
	Listen          string
	Upstream        string
	UpstreamToken   Secret
	UpstreamTimeout time.Duration
	LongpollMax     time.Duration
	LongpollMargin  time.Duration
	// MaxParkedPops is for all tenants together.
	MaxParkedPops int64
	Token         *Token
}
