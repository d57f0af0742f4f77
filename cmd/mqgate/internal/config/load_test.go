package config

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/mqgate/mqgate/domain/identity"
)

const mainFile = "mqgate.toml"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// inFolder moves the test to a new folder with files, given as names and contents in turn.
func inFolder(t testing.TB, files ...string) {
	t.Chdir(t.TempDir())
	write(t, files...)
}

func write(t testing.TB, files ...string) {
	for pair := range slices.Chunk(files, 2) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(pair[0]), 0o700), os.WriteFile(pair[0], []byte(pair[1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func read(name string) string { return string(must(os.ReadFile(name))) }

func loadText(text string, previous *Config) (*Config, error) {
	l := &loader{skipSecrets: true, drafts: map[string][]byte{must(filepath.Abs(mainFile)): []byte(text)}}
	if previous != nil {
		l.previous = previous.Sources.texts
	}
	return l.load(mainFile)
}

func TestEverySettingArrives(t *testing.T) {
	got := must(Load("testdata/full.toml"))
	at := func(name string) string { return must(filepath.Abs("testdata/" + name)) }
	secret := func(text string) Secret { return Secret{&text} }
	const issuer = "https://login.example.com"
	want := &Config{
		Path: "testdata/full.toml", DataDir: at("state"), PolicyDir: at("rules"), ShadowPolicyDir: at("candidate"), BehindTLSProxy: true,
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::1/128")}, ShutdownTimeout: 5 * time.Second,
		ShutdownDelay: 2 * time.Second,
		Log:           Log{slog.LevelDebug, LogJSON},
		Limits:        Limits{64 * kiB, 100, time.Second, 2 * time.Second, 3 * time.Second, 32 * miB},
		Audit:         Audit{true, at("audit.key"), 400 * 24 * time.Hour, 8192},
		Cluster:       Cluster{secret("postgres://mqgate:hunter2@127.0.0.1:5432/mqgate"), secret("redis://127.0.0.1:6379")},
		TLS:           TLS{TLSMutual, at("cert.pem"), at("key.pem"), at("ca.pem")},
		Admin: Admin{"0.0.0.0:1", &Token{
			Issuer: issuer, Audience: "console", TagsClaim: "tags", GroupsClaim: "groups", JWKSURL: issuer + "/keys",
			Algorithms: strings.Fields("RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA"),
		}},
		Management: Management{true, "[::1]:2", BrokerRabbitMQ, APIExtended, nil},
		RabbitMQ:   RabbitMQ{"http://127.0.0.1:15673", "amqp://127.0.0.1:5672", "mqgate", secret("hunter2")},
		Gateway: Gateway{true, ":3", "http://127.0.0.1:6632", secret("hunter2"), 4 * time.Second, time.Minute, time.Second / 2, 7, &Token{
			Issuer: issuer, Audience: "tenants", GroupsClaim: "teams", Algorithms: []string{"HS512"}, Secret: secret("hunter2-hunter2-hunter2-hunter2-hunter2"),
		}},
		Sources: Sources{Files: []string{at("ca.pem"), at("cert.pem"), at("full.toml"), at("key.pem")}},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Config{}, "Directory", "Sources.texts"), cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
		t.Error(diff)
	}
	if printed := fmt.Sprintf("%v %+v %#v %s", *got, *got, *got, must(json.Marshal(got))); strings.Contains(printed, "hunter2") {
		t.Errorf("a secret prints: %s", printed)
	}
}

func TestEntriesArrive(t *testing.T) {
	d := must(Load("testdata/full.toml")).Directory
	zoe, key := d.User("zoë"), d.Key(sha256.Sum256([]byte("test")))
	pro := &identity.Plan{
		Name: "pro", Features: []string{"streams", "traces"}, Requests: identity.Rate{PerSecond: 50, Burst: 200}, Messages: identity.Rate{PerSecond: 0.4, Burst: 1},
		MonthlyMessages: 100_000_000, MaxPartitionsPerQueue: 32, MaxParkedPops: 1000, MaxPayloadBytes: miB, MaxBatchItems: 5000,
	}
	for i, pair := range [][2]any{
		{d.Plans, []*identity.Plan{identity.UnlimitedPlan("open"), pro}},
		{key.Tenant, &identity.Tenant{Name: "acme", ID: "3f0e8a52-6d1c-4b7e-9a40-0c5d2e7b9f11", Status: identity.PushBlocked, Plan: pro}},
		{key.Expires, time.Date(2030, 1, 31, 17, 0, 0, 0, time.UTC)},
		{d.Key(sha256.Sum256([]byte("secret"))).Scopes, []string{"operator"}},
		{fmt.Sprint(zoe.Scoped, zoe.Tags, zoe.Permissions), `true [management] [{prod ^app\. .* }]`},
		{d.User("bob").Vhosts(), []string{"", "payroll"}},
		{zoe.Password.Verify("secret") && d.Admin("root").Password.Verify("hunter2") && d.User("root") == nil, true},
		{fmt.Sprint(d.OperatorEnabled, d.Operators), "true [ops]"},
	} {
		if diff := cmp.Diff(pair[1], pair[0], cmpopts.IgnoreUnexported(identity.Tenant{})); diff != "" {
			t.Errorf("%d: %s", i, diff)
		}
	}
}

func TestLoginMode(t *testing.T) {
	const user = "\n[[users]]\nname = 'a'\npassword = 'p'"
	for text, want := range map[string]identity.LoginMode{
		"[management]\nenable = true":                 identity.LoginToken,
		"[management]\nauthentication = false":        identity.LoginOpen,
		"[management]\nauthentication = false" + user: identity.LoginUsers,
	} {
		if got := must(loadText(text, nil)).Directory.ManagementLogin; got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

var savedAs = map[string]encoding.Encoding{
	"UTF-8":     encoding.Nop,
	"UTF-8 BOM": unicode.UTF8BOM,
	"UTF-16LE":  unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16BE":  unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
}

func asWindowsSaves(as encoding.Encoding, text string) string {
	return must(as.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	text := strings.Replace(read("testdata/full.toml"), `password = "hunter2"`, `password_file = "root.txt"`, 1)
	want := must(Load("testdata/full.toml")).Directory.Version()
	for name, as := range savedAs {
		inFolder(t, mainFile, asWindowsSaves(as, text), "root.txt", asWindowsSaves(as, " pä ss \n"))
		if d := must(Load(mainFile)).Directory; d.Version() != want || !d.Admin("root").Password.Verify(" pä ss ") {
			t.Errorf("%s reads differently", name)
		}
	}
}

func TestIncludes(t *testing.T) {
	inFolder(t,
		"[etc]/"+mainFile, `include = ["d/*.toml", "*.toml", "none/*.toml", "d/a.toml"]`+"\n[plans.p]",
		"[etc]/d/a.toml", "[[keys]]\nname = 'k'\ntenant = 't'\nscopes = []\nsha256 = '"+strings.Repeat("1", 64)+"'",
		"[etc]/d/b.toml", "[[tenants]]\nname = 't'\nplan = 'p'\nid = '"+anID+"'\n[[users]]\nname = 'u'\npassword_file = 'u.txt'",
		"[etc]/d/u.txt", "beside its file\n",
		"[etc]/d/empty.toml", "",
		"[etc]/d/.#a.toml", "an editor's lock")
	got := must(Load("[etc]/" + mainFile))
	if d := got.Directory; len(d.Keys) != 1 || d.Keys[0].Tenant != d.Tenant("t") || !d.User("u").Password.Verify("beside its file") {
		t.Errorf("got %s", must(d.Archive()))
	}
	if len(got.Sources.Globs) != 4 || !slices.Contains(got.Sources.Files, must(filepath.Abs("[etc]/d/u.txt"))) {
		t.Errorf("sources: %v", got.Sources)
	}
}

func TestAFailedLoadSaysWhatToWatch(t *testing.T) {
	inFolder(t, mainFile, "[gateway]\nupstream_token_file = 'later'")
	_, err := Load(mainFile)
	if failed, ok := errors.AsType[*Error](err); !ok || !slices.Contains(failed.Sources.Files, must(filepath.Abs("later"))) {
		t.Errorf("got %#v", err)
	}
	if _, err := Inspect(mainFile); err != nil {
		t.Errorf("Inspect reads secrets: %v", err)
	}
}

func TestEnvironment(t *testing.T) {
	inFolder(t, mainFile, "[gateway]\noperator_enabled = true\nlongpoll_max = '1s'\nupstream_token_env = 'CELL_TOKEN'")
	t.Setenv("CELL_TOKEN", "abc")
	t.Setenv("QUEEN_PROXY_OPERATOR_ENABLED", "FALSE")
	t.Setenv("QUEEN_PROXY_LONGPOLL_MAX_MS", "2500")
	t.Setenv("QUEEN_PROXY_LONGPOLL_MARGIN_MS", "0")
	got := must(Load(mainFile))
	if g := got.Gateway; got.Directory.OperatorEnabled || g.LongpollMax != 2500*time.Millisecond || g.LongpollMargin != 0 || g.UpstreamToken.Reveal() != "abc" {
		t.Errorf("got %+v", g)
	}
	for _, variable := range []string{"QUEEN_PROXY_OPERATOR_ENABLED", "QUEEN_PROXY_LONGPOLL_MAX_MS"} {
		t.Setenv(variable, "90s")
		if _, err := Load(mainFile); err == nil || !strings.Contains(err.Error(), variable) {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(read("testdata/full.toml"))
	for _, c := range faultCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") {
			return // it would read whatever the fuzzer names
		}
		loaded, err := loadText(text, nil)
		if failed, ok := errors.AsType[*Error](err); ok {
			for _, fault := range failed.Faults[:min(len(failed.Faults), maxFaults)] {
				if at := positionOf(fault); at.File != mainFile || at.Line > strings.Count(text, "\n")+1 {
					t.Errorf("a fault without its place: %v", fault)
				}
			}
		} else if reopened := must(identity.OpenArchive(must(loaded.Directory.Archive()))); reopened.Version() != loaded.Directory.Version() {
			t.Error("the directory does not survive its archive")
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, keys := range []int{10_000, 100_000} {
		for style, frame := range map[string][5]string{
			"headers": {"", "", "[[%s]]\n", "\n", "\n"},
			"inline":  {"%s = [\n", "]\n", "%.0s{", ",", "},\n"},
		} {
			b.Run(fmt.Sprintf("%s/%d keys", style, keys), func(b *testing.B) {
				var text strings.Builder
				list := func(name string, count int, fields func(int) []string) {
					text.WriteString(strings.ReplaceAll(frame[0], "%s", name))
					for i := range count {
						text.WriteString(fmt.Sprintf(frame[2], name) + strings.Join(fields(i), frame[3]) + frame[4])
					}
					text.WriteString(frame[1])
				}
				list("tenants", keys/10, func(i int) []string {
					return []string{fmt.Sprintf("name = 't%d'", i), fmt.Sprintf("id = '%032x'", i), "plan = 'p'"}
				})
				list("keys", keys, func(i int) []string {
					return []string{fmt.Sprintf("name = 'k%d'", i), fmt.Sprintf("tenant = 't%d'", i/10), "scopes = ['read', 'produce']", fmt.Sprintf("sha256 = '%064x'", i+1)}
				})
				inFolder(b, mainFile, text.String()+"[plans.p]")
				b.ReportAllocs()
				for b.Loop() {
					if loaded := len(must(Load(mainFile)).Directory.Keys); loaded != keys {
						b.Fatalf("%d keys", loaded)
					}
				}
			})
		}
	}
}
