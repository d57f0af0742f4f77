package config

import (
	"log/slog"
	"math"
	"net/netip"
	"time"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
)

const (
	kiB = 1 << 10
	miB = 1 << 20
)

func (l *loader) readGeneral(top *section) {
	c := &l.config
	c.DataDir = top.path("data_dir", "data")
	c.PolicyDir = top.path("policy_dir", "")
	c.ShadowPolicyDir = top.path("shadow_policy_dir", "")
	c.Grants = top.boolean("grants", true)
	c.BehindTLSProxy = top.boolean("behind_tls_proxy", false)
	c.TrustedProxies = readNetworks(top, "trusted_proxies")
	c.ShutdownTimeout = top.duration("shutdown_timeout", 25*time.Second, time.Millisecond)
	c.Log = readLog(top.section("log"))
	c.Limits = readLimits(top.section("limits"))
	c.Audit = readAudit(top.section("audit"))
	c.Bundle = readBundle(top)
	c.Cluster = readCluster(top.section("cluster"))
	if c.Cluster.Enabled() {
		c.ShutdownDelay = 3 * time.Second
	}
	c.ShutdownDelay = top.duration("shutdown_delay", c.ShutdownDelay, 0)
	c.TLS = readTLS(top.section("tls"))
}

func readNetworks(s *section, key string) []netip.Prefix {
	var networks []netip.Prefix
	for _, element := range s.elements(key, `a list of networks, as in ["10.0.0.0/8"]`, document.String) {
		network, err := netip.ParsePrefix(element.Text)
		if address, addressErr := netip.ParseAddr(element.Text); addressErr == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		switch {
		case err != nil:
			s.failAt(element, key, "%q: want an address, or a network such as 10.0.0.0/8", element.Text)
		case network != network.Masked():
			s.failAt(element, key, "%q: write %s for the network, or %s for the one address", element.Text, network.Masked(), network.Addr())
		}
		networks = append(networks, network)
	}
	return networks
}

func readLog(s *section) Log {
	defer s.close()
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	return Log{
		Level:  levels[s.choice("level", "info", "debug", "warn", "error")],
		Format: s.choice("format", LogText, LogJSON),
	}
}

func readLimits(s *section) Limits {
	defer s.close()
	return Limits{
		MaxHeaderBytes: int(s.integer("max_header_bytes", 32*kiB, 32*kiB, miB)),
		MaxConnections: int(s.integer("max_connections", 20_000, 1, math.MaxInt32)),
		ReadTimeout:    s.duration("read_timeout", 30*time.Second, time.Millisecond),
		WriteTimeout:   s.duration("write_timeout", 30*time.Second, time.Millisecond),
		IdleTimeout:    s.duration("idle_timeout", 2*time.Minute, time.Millisecond),
		// The least is the largest body, which could otherwise never be admitted.
		BufferedBodyBytes: s.integer("buffered_body_bytes", 256*miB, 16*miB, math.MaxInt64),
	}
}

func readAudit(s *section) Audit {
	defer s.close()
	return Audit{
		SyncAlways: s.choice("sync", "second", "always") == "always",
		SigningKey: s.path("signing_key", ""),
		// The least keeps "6m", meant as months, from deleting the log.
		Retention:    s.duration("retention", 0, 24*time.Hour),
		SegmentBytes: s.integer("segment_bytes", 64*miB, 4*kiB, 4<<30),
	}
}

func readCluster(s *section) Cluster {
	defer s.close()
	cluster := Cluster{
		PostgresURL: s.secretURL("postgres_url", "postgres", "postgresql"),
		ValkeyURL:   s.secretURL("valkey_url", "redis", "rediss", "valkey", "valkeys", "unix"),
	}
	if s.table != nil && !cluster.PostgresURL.IsSet() {
		s.require("postgres_url")
	}
	if s.table != nil && !cluster.ValkeyURL.IsSet() {
		s.require("valkey_url")
	}
	return cluster
}

func readTLS(s *section) TLS {
	defer s.close()
	settings := TLS{Mode: s.choice("mode", TLSNone, TLSServer, TLSMutual)}
	if hasCert, hasKey, hasCA := s.has("cert"), s.has("key"), s.has("client_ca"); hasCert || hasKey || hasCA {
		// Whoever names a certificate does not expect plain text by default.
		s.require("mode")
	}
	if settings.Mode == TLSServer || settings.Mode == TLSMutual {
		s.require("cert", "key")
		settings.Cert, settings.Key = s.watchedPath("cert"), s.watchedPath("key")
	}
	switch {
	case settings.Mode == TLSMutual:
		s.require("client_ca")
		settings.ClientCA = s.watchedPath("client_ca")
	case settings.Mode == TLSServer && s.has("client_ca"):
		s.warn("client_ca", "has no effect: only mode = %q asks clients for a certificate", TLSMutual)
	}
	return settings
}
