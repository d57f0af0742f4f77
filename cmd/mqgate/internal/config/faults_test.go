package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	anID    = "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11"
	aHash   = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
	aTenant = "[plans.p]\n[[tenants]]\nname = 't'\nplan = 'p'\nid = '" + anID + "'\n"
	aKey    = aTenant + "[[keys]]\nname = 'k'\nscopes = ['read']\n"
	aUser   = "[[users]]\nname = 'u'\npassword = 'hunter2'\n"
	aToken  = "issuer = 'i'\naudience = 'a'\n"
	aSecret = "secret = 'hunter2-hunter2-hunter2-hunter2-hunter2'\n"
)

// In each case, the one fault starts with mainFile and then want. No fault may quote "hunter2".
var faultCases = []struct{ text, want string }{
	{"# nothing\n", ": the file has no settings"},
	{"\n[gateway]\nupstream_token = hunter2", ":3: not valid TOML: expected a value: text needs quotes"},
	{"data_dir = “data”", ":1: not valid TOML: a typographic quote"},
	{`data_dir = "C:\mqgate"`, ":1: not valid TOML: invalid escape character: double the backslash"},
	{"data_dir = 'caf\xe9'", ":1: not valid TOML: invalid UTF-8 character in literal string: save the file as UTF-8"},
	{"[log]\n\n[log]", `:3: "log" is already set on line 1`},
	{"[management]\nEnabled = true", `:2: unknown setting "management.Enabled": did you mean "enable"?`},
	{"[log]\npolicy_dir = 'p'", `:2: unknown setting "log.policy_dir": it belongs above the first section`},
	{"[users]\nname = 'u'", ":1: users: want a list of entries, as in [[users]], not a table"},
	{"[management]\nauthentication = 'false'", ":2: management.authentication: want true or false without quotes, not text"},
	{"policy_dir = ''", ":1: policy_dir: is empty"},
	{"shutdown_timeout = 30", ":1: shutdown_timeout: want a length of time with its unit"},
	{"trusted_proxies = [\n'::1',\n'10.1.2.3/8']", `:3: trusted_proxies: "10.1.2.3/8": write 10.0.0.0/8`},
	{"[limits]\nmax_header_bytes = 4096", ":2: limits.max_header_bytes: 4096 is less than 32768"},
	{"[audit]\nretention = '6m'", `:2: audit.retention: "6m" is less than 24h`},
	{"[cluster]\npostgres_url = 'postgres://u:hunter2@h'", ":1: cluster.valkey_url: is missing"},
	{"[tls]\ncert = 'c'\nkey = 'k'", ":1: tls.mode: is missing"},
	{"[tls]\nmode = 'mtls'\ncert = 'c'\nkey = 'k'", ":1: tls.client_ca: is missing"},
	{"[rabbitmq]\namqp_url = 'amqp://u:hunter2@h'", ":2: rabbitmq.amqp_url: a user name or password does not belong"},
	{"[gateway]\nenable = true", ":1: gateway.upstream: is missing"},
	{"[gateway]\nupstream_token = 'hunter2'\nupstream_token_env = 'X'", ":3: gateway.upstream_token_env: upstream_token is set too"},
	{"[gateway]\nupstream_token_env = 'hunter2'", ":2: gateway.upstream_token_env: the environment variable is empty or not set"},
	{"[gateway]\nupstream_token_file = 'empty'", ":2: gateway.upstream_token_file: the file holds no text"},

	{"[admin]\nlisten = '8181'", `:2: admin.listen: "8181": want a host and a port`},
	{"[admin]\nlisten = '[::1]:15672'\n[management]\nenable = true", ":3: management.listen: port 15672 is also in admin.listen (mqgate.toml:2)"},
	{"[management]\nenable = true\nlisten = 'localhost:1883'", ":3: management.listen: port 1883 is also in reserved_ports (by default, for MQTT)"},
	{"reserved_ports = [15672]\nmanagement.enable = true", ":2: management.listen: port 15672 is also in reserved_ports (mqgate.toml:1)"},
	{"[management]\nenable = true\nlisten = ':15672'", ":3: management.listen: credentials would cross the network in plain text"},
	{"[admin]\nlisten = '0.0.0.0:1'\n[[admin.users]]\nname = 'r'\npassword = 'p'", ":2: admin.listen: credentials would cross"},
	{"[gateway]\nenable = true\nupstream = 'http://127.0.0.1:6711'", ":3: gateway.upstream: points at mqgate's own gateway.listen"},

	{"[admin.token]\n" + aToken, ":1: admin.token.jwks_url: is missing"},
	{"[admin.token]\nissuer = 'i'\n" + aSecret, ":1: admin.token.audience: is missing"},
	{"[admin.token]\n" + aToken + "secret = 'hunter2'", ":4: admin.token.secret: is shorter than 32 bytes"},
	{"[admin.token]\n" + aToken + "jwks_url = 'http://example.com'", ":4: admin.token.jwks_url: over plain http"},
	{"[admin.token]\n" + aToken + "jwks_file = 'f'\nalgorithms = ['HS256']", `:5: admin.token.algorithms: "HS256": want RS256`},
	{"[admin.token]\n" + aToken + aSecret + "algorithms = []", ":5: admin.token.algorithms: is empty"},
	{"[gateway.token]\n" + aToken + aSecret + "[management.token]\n" + aToken + aSecret, ":1: gateway.token: accepts the same tokens as management.token"},
	{"[gateway.token]\n" + aToken + "jwks_file = 'a'\n[admin.token]\n" + aToken + "jwks_file = 'b'", ":1: gateway.token: accepts the same tokens as admin.token"},

	{"[[users]]\nname = 'u'", ":1: users.password: is missing"},
	{"[[users]]\nname = 'u'\npassword = ''", ":3: users.password: is empty"},
	{"[[users]]\nname = 'u'\npassword_hash = 'hunter2'", ":3: users.password_hash: neither an argon2id hash"},
	{"[[users]]\nname = 'u '\npassword = 'p'", `:2: users.name: "u " starts or ends with a space`},
	{aUser + aUser, `:5: users.name: "u" is already used at mqgate.toml:2`},
	{aUser + "tags = ['a,b']", `:4: users.tags: "a,b": give each tag its own quotes`},
	{aUser + "permission = []", `:4: unknown setting "users.permission": did you mean "permissions"?`},
	{aUser + "permissions = [{ read = '.*' }]", ":4: users.permissions.vhost: is missing"},
	{aUser + "permissions = [{ vhost = '' },\n{ vhost = '' }]", `:5: users.permissions.vhost: "" is already used at mqgate.toml:4`},
	{aUser + "permissions = [\n{ vhost = 'v', read = '*' }]", `:5: users.permissions.read: pattern "*": `},

	{"[plans]\nmax_queues = 1", ":2: plans.max_queues: want a section with the plan's name"},
	{"[plans.p]\nrequests_per_second = 0", ":2: plans.p.requests_per_second: 0: want a number from"},
	{"[plans.p]\nmessages_per_second = nan", ":2: plans.p.messages_per_second: nan: want a number from"},
	{"[plans.p]\nrequest_burst = 5", ":2: plans.p.request_burst: limits nothing without requests_per_second"},
	{"[plans.p]\nmax_queues = -1", ":2: plans.p.max_queues: -1 is less than 0"},
	{"[plans.p]\nmax_queues = 99999999999999999999", ":2: plans.p.max_queues: 99999999999999999999 is more than"},
	{aTenant + "status = 'paused'", `:6: tenants.status: "paused": want active, push_blocked or suspended`},
	{strings.Replace(aTenant, "plan = 'p'", "plan = 'q'", 1), `:4: tenants.plan: there is no plan "q"`},
	{strings.Replace(aTenant, anID, "42", 1), `:5: tenants.id: "42": want a UUID`},
	{aTenant + "[[tenants]]\nname = 'u'\nplan = 'p'\nid = '" + strings.ToUpper(anID) + "'", ":9: tenants.id: the id is already used at mqgate.toml:5"},
	{aKey + "tenant = 't'\nsha256 = 'qk_hunter2'", ":10: keys.sha256: want the 64 hex digits"},
	{aKey + "tenant = 't'\nsha256 = '" + hashOfNothing + "'", ":10: keys.sha256: is the hash of an empty key"},
	{aKey + "sha256 = '" + aHash + "'", ":6: keys.tenant: is missing"},
	{aKey + "tenant = 'x'\nsha256 = '" + aHash + "'", `:9: keys.tenant: there is no tenant "x"`},
	{aKey + "tenant = 't'\nsha256 = '" + aHash + "'\nexpires = 2030-01-31T18:00:00", `:11: keys.expires: "2030-01-31T18:00:00": want a date`},
	{aKey + "tenant = 't'\nsha256 = '" + aHash + "'\nexpires = 0001-01-01", `:11: keys.expires: "0001-01-01": want a date`},
	{strings.Replace(aKey, "read", "write", 1) + "tenant = 't'\nsha256 = '" + aHash + "'", `:8: keys.scopes: "write": want produce`},
	{strings.Replace(aKey, "read", "operator", 1) + "tenant = 't'\nsha256 = '" + aHash + "'", ":9: keys.tenant: a key with the scope operator belongs to no tenant"},
	{aKey + "tenant = 't'\nsha256 = '" + aHash + "'\n[[keys]]\nname = 'o'\nscopes = ['operator']\nsha256 = '" + aHash + "'", ":14: keys.sha256: the same key is already used at mqgate.toml:10"},
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	inFolder(t, "empty", "\n")
	for _, c := range faultCases {
		write(t, mainFile, c.text)
		_, err := Load(mainFile)
		if err == nil || !strings.HasPrefix(err.Error(), mainFile+c.want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", c.text, err, mainFile+c.want)
		}
	}
}

func TestFaultsInIncludedFiles(t *testing.T) {
	for included, want := range map[string]string{
		aUser:            `more/a.toml:2: users.name: "u" is already used at mqgate.toml:4`,
		"\n[plans.p]":    "more/a.toml:2: plans.p: the name is already used at mqgate.toml:2",
		"grants = false": `more/a.toml:1: unknown setting "grants": an included file holds only users, plans, tenants and keys`,
	} {
		inFolder(t, mainFile, "include = ['more/*.toml']\n[plans.p]\n"+aUser, "more/a.toml", included)
		if _, err := Load(mainFile); err == nil || err.Error() != want {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
	if _, err := loadText("include = ['gone.toml']", nil); err == nil || !strings.HasPrefix(err.Error(), "gone.toml: ") {
		t.Errorf("got %v", err)
	}
}

func TestManyFaultsAreCutOff(t *testing.T) {
	_, err := loadText(strings.Repeat("[[users]]\n", 10_000), nil)
	if err == nil || strings.Count(err.Error(), "\n") != maxFaults || !strings.HasSuffix(err.Error(), "stopped after 20 faults") {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsNoConflict(t *testing.T) {
	for _, text := range []string{
		"[admin]\nlisten = '127.0.0.1:0'\n[management]\nenable = true\nlisten = '127.0.0.1:0'",
		"[admin]\nlisten = '0.0.0.0:15672'\n[gateway]\nlisten = ':5672'",
		"reserved_ports = []\nbehind_tls_proxy = true\n[management]\nenable = true\nlisten = ':5672'",
		"[tls]\nmode = 'tls'\ncert = 'c'\nkey = 'k'\n[management]\nenable = true\nlisten = ':15672'",
		"[gateway.token]\n" + aToken + aSecret + "[management.token]\n" + aToken + strings.ReplaceAll(aSecret, "2", "3"),
	} {
		if _, err := loadText(text, nil); err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
}

func TestAHugeFileIsRefused(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "mqgate.toml")))
	defer file.Close()
	if err := file.Truncate(maxFileBytes + 1); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(file.Name()); err == nil || !strings.Contains(err.Error(), "larger than 256 MiB") {
		t.Errorf("got %v", err)
	}
}
