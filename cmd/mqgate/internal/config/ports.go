package config

import (
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/mqgate/mqgate/cmd/mqgate/internal/config/document"
)

// listener is an enabled listener, as the checks across listeners see it.
type listener struct {
	section *section
	host    string
	// port is 0 when the system picks one, and after a fault.
	port             int64
	takesCredentials bool
}

func newListener(s *section, address string, takesCredentials bool) listener {
	host, port, ok := splitAddress(address)
	return listener{section: s, host: host, port: port, takesCredentials: takesCredentials && ok}
}

func splitAddress(address string) (host string, port int64, ok bool) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || !validPort(digits) || strings.ContainsAny(host, " /") {
		return "", 0, false
	}
	port, err = strconv.ParseInt(digits, 10, 64)
	return host, port, err == nil
}

func (s *section) address(key, fallback string) string {
	address := s.text(key, fallback)
	if _, _, ok := splitAddress(address); !ok && address != "" {
		s.fail(key, "%q: want a host and a port, as in %q", address, fallback)
	}
	return address
}

// checkPorts refuses a port that another listener has or that is reserved,
// on whatever address.
func checkPorts(top *section, listeners []listener) {
	taken := reservedPorts(top)
	for _, l := range listeners {
		if owner, clash := taken[l.port]; clash && l.port != 0 {
			l.section.fail("listen", "port %d is also in %s", l.port, owner)
		}
		taken[l.port] = l.section.describe("listen")
	}
}

func reservedPorts(top *section) map[int64]string {
	const key = "reserved_ports"
	reserved := make(map[int64]string)
	if !top.has(key) {
		for port, protocol := range map[int64]string{
			5671: "AMQP", 5672: "AMQP", 1883: "MQTT", 8883: "MQTT", 61613: "STOMP", 61614: "STOMP", 9092: "Kafka", 9093: "Kafka",
		} {
			reserved[port] = fmt.Sprintf("%s (by default, for %s)", key, protocol)
		}
	}
	for _, element := range top.elements(key, "a list of ports, as in [5671, 5672]", document.Integer) {
		reserved[top.integerWithin(element, key, 1, math.MaxUint16)] = top.describe(key)
	}
	return reserved
}

// describe names a setting and its place, for a message about another one.
func (s *section) describe(key string) string {
	if !s.has(key) {
		return s.qualified(key) + " (by default)"
	}
	return fmt.Sprintf("%s (%s)", s.qualified(key), s.at(key))
}

// checkNoLoop refuses a broker's address that leads back to a listener.
func checkNoLoop(listeners []listener, s *section, key, address string) {
	target, err := url.Parse(address)
	if err != nil {
		return
	}
	for _, l := range listeners {
		samePort := target.Port() == strconv.FormatInt(l.port, 10)
		sameHost := target.Hostname() == l.host || isLoopback(target.Hostname()) && isWildcard(l.host)
		if samePort && sameHost {
			s.fail(key, "points at mqgate's own %s, not at the broker", l.section.describe("listen"))
		}
	}
}

func checkPlainText(listeners []listener) {
	for _, l := range listeners {
		if l.takesCredentials && !isLoopback(l.host) {
			l.section.fail("listen", "credentials would cross the network in plain text: set tls.mode, "+
				"listen on 127.0.0.1, or set behind_tls_proxy = true if a proxy in front ends TLS")
		}
	}
}

// CheckLogins refuses the admin logins of next, if a server that started with c
// would take them in plain text beyond loopback. Its listeners stay as they were bound.
func (c *Config) CheckLogins(next *Config) error {
	host, _, _ := splitAddress(c.Admin.Listen)
	if c.TLS.Mode != TLSNone || c.BehindTLSProxy || isLoopback(host) || len(next.Directory.Admins) == 0 && next.Admin.Token == nil {
		return nil
	}
	return fmt.Errorf("%s: credentials would cross the network in plain text: until a restart, the admin listener stays on %s without TLS", next.Path, c.Admin.Listen)
}

// ManagementIsRemote reports whether other hosts can reach the management listener.
func (c *Config) ManagementIsRemote() bool {
	host, _, _ := splitAddress(c.Management.Listen)
	return !isLoopback(host) || c.BehindTLSProxy || len(c.TrustedProxies) > 0
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

func isWildcard(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsUnspecified() || host == ""
}
