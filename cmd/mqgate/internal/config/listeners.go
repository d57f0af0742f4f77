package config

import (
	"math"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
)

// readListeners comes after the entries, since the users settle the login mode.
func (l *loader) readListeners(top *section) {
	admin, management, gateway := top.section("admin"), top.section("management"), top.section("gateway")
	rabbit := top.section("rabbitmq")
	l.readAdmin(admin)
	l.readManagement(management)
	l.readRabbitMQ(rabbit)
	l.readGateway(gateway)

	c := &l.config
	// Without anyone to log in as, the admin listener serves only health checks.
	listeners := []listener{newListener(admin, c.Admin.Listen, len(l.contents.Admins) > 0 || c.Admin.Token != nil)}
	if c.Management.Enable {
		listeners = append(listeners, newListener(management, c.Management.Listen, true))
	}
	if c.Gateway.Enable {
		listeners = append(listeners, newListener(gateway, c.Gateway.Listen, true))
		checkNoLoop(listeners, gateway, "upstream", c.Gateway.Upstream)
	}
	if c.Management.Enable && c.Management.Broker == BrokerRabbitMQ {
		checkNoLoop(listeners, rabbit, "management_url", c.RabbitMQ.ManagementURL)
	}
	checkPorts(top, listeners)
	if c.TLS.Mode == TLSNone && !c.BehindTLSProxy {
		checkPlainText(listeners)
	}
	checkTokensApart(gateway, c.Gateway.Token, "management.token", c.Management.Token)
	checkTokensApart(gateway, c.Gateway.Token, "admin.token", c.Admin.Token)
}

func (l *loader) readAdmin(s *section) {
	defer s.close()
	l.config.Admin = Admin{Listen: s.address("listen", "127.0.0.1:8181"), Token: readAdminToken(s.section("token"))}
	names := make(claims[string])
	s.each("users", func(entry *section) {
		l.contents.Admins = append(l.contents.Admins, readLogin(entry, identity.KindAdmin, names))
	})
}

func (l *loader) readManagement(s *section) {
	defer s.close()
	management := Management{
		Enable: s.boolean("enable", false),
		Listen: s.address("listen", "127.0.0.1:15672"),
		Broker: s.choice("broker", BrokerEmbedded, BrokerRabbitMQ),
		API:    s.choice("api", APICore, APIExtended),
		Token:  readToken(s.section("token")),
	}
	l.config.Management = management

	switch authentication := s.boolean("authentication", true); {
	case len(l.contents.Users) > 0:
		l.contents.ManagementLogin = identity.LoginUsers
		if management.Enable && management.Token != nil {
			s.warn("token", "has no effect while there are [[users]]")
		}
	case authentication:
		l.contents.ManagementLogin = identity.LoginToken
		if management.Enable && management.Token == nil {
			s.warn("enable", "nobody can log in: add [[users]] or [management.token]")
		}
	default:
		l.contents.ManagementLogin = identity.LoginOpen
		if management.Enable {
			s.warn("authentication", "any name and password logs in as an administrator")
		}
	}
}

func (l *loader) readRabbitMQ(s *section) {
	defer s.close()
	l.config.RabbitMQ = RabbitMQ{
		ManagementURL: s.baseURL("management_url"),
		AMQPURL:       s.url("amqp_url", "amqp", "amqps"),
		Username:      s.text("username", ""),
		Password:      s.secret("password"),
	}
	if management := l.config.Management; management.Enable && management.Broker == BrokerRabbitMQ {
		s.require("management_url", "amqp_url", "username")
		if !l.config.RabbitMQ.Password.IsSet() {
			s.require("password")
		}
	}
}

func (l *loader) readGateway(s *section) {
	defer s.close()
	gateway := &l.config.Gateway
	*gateway = Gateway{
		Enable:          s.boolean("enable", false),
		Listen:          s.address("listen", "127.0.0.1:6711"),
		Upstream:        s.baseURL("upstream"),
		UpstreamToken:   s.secret("upstream_token"),
		UpstreamTimeout: s.duration("upstream_timeout", 35*time.Second, time.Millisecond),
		LongpollMax:     s.duration("longpoll_max", 90*time.Second, time.Millisecond),
		LongpollMargin:  s.duration("longpoll_margin", 10*time.Second, 0),
		MaxParkedPops:   s.integer("max_parked_pops", 10_000, 0, math.MaxInt64),
		Token:           readToken(s.section("token")),
	}
	if gateway.Enable {
		s.require("upstream")
	}
	if strings.ContainsFunc(gateway.UpstreamToken.Reveal(), func(r rune) bool { return r < ' ' || r > '~' }) {
		s.fail("upstream_token", "has a line break or another character that cannot go into a header")
	}
	l.contents.OperatorEnabled = s.boolean("operator_enabled", false)
	l.contents.Operators = s.list("operators")

	overrideSwitch(s, "operator_enabled", "QUEEN_PROXY_OPERATOR_ENABLED", &l.contents.OperatorEnabled)
	overrideMilliseconds(s, "longpoll_max", "QUEEN_PROXY_LONGPOLL_MAX_MS", 1, &gateway.LongpollMax)
	overrideMilliseconds(s, "longpoll_margin", "QUEEN_PROXY_LONGPOLL_MARGIN_MS", 0, &gateway.LongpollMargin)
}

// baseURL reads the address of an HTTP server, to which paths get appended.
func (s *section) baseURL(key string) string {
	text := s.url(key, "http", "https")
	if parsed, err := url.Parse(text); err == nil && (parsed.RawQuery != "" || parsed.Fragment != "") {
		s.fail(key, "a query or fragment does not belong in this URL")
	}
	return strings.TrimRight(text, "/")
}

func overrideSwitch(s *section, key, variable string, setting *bool) {
	switch text := strings.TrimSpace(os.Getenv(variable)); strings.ToLower(text) {
	case "":
	case "true", "1", "yes", "on":
		*setting = true
	case "false", "0", "no", "off":
		*setting = false
	default:
		s.fail(key, "overridden by %s=%q: want true or false", variable, text)
	}
}

func overrideMilliseconds(s *section, key, variable string, least uint64, setting *time.Duration) {
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return
	}
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil || count < least {
		s.fail(key, "overridden by %s=%q: want a whole number of milliseconds, %d or more", variable, text, least)
	}
	*setting = time.Duration(count) * time.Millisecond
}
