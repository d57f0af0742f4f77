package main

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/mqgate/mqgate/internal/testgate"
)

// running is a demo whose output goes to a file.
type running struct {
	*testing.T

	output string
	stop   func()
}

func freeAddresses(t *testing.T) chooseAddress {
	return func(int) string { return testgate.FreeAddress(t) }
}

func start(t *testing.T, dir string) running {
	t.Helper()
	output, err := os.CreateTemp(t.TempDir(), "output")
	if err != nil {
		t.Fatal(err)
	}
	d := demo{binary: testgate.Binary(t), dir: dir, choose: freeAddresses(t), tour: output, log: output}
	ctx, cancel := context.WithCancel(t.Context())
	var served sync.WaitGroup
	r := running{t, output.Name(), func() { cancel(); served.Wait() }}
	served.Go(func() {
		defer output.Close()
		if err := d.run(ctx); err != nil {
			t.Errorf("%v\n%s", err, r.printed())
		}
	})
	t.Cleanup(r.stop)
	r.await("Ctrl-C stops the demo")
	return r
}

func (r running) printed() string {
	text, _ := os.ReadFile(r.output)
	return string(text)
}

func (r running) await(text string) {
	r.Helper()
	testgate.Eventually(r, "the demo prints "+text, func() bool { return r.Failed() || strings.Contains(r.printed(), text) })
}

var shellWord = regexp.MustCompile(`'[^']*'|\S+`)

// curl does what the nth printed curl line does, so that the tests need only Go.
func (r running) curl(n int) *testgate.Reply {
	r.Helper()
	lines := regexp.MustCompile(`(?m)^curl .*`).FindAllString(r.printed(), -1)
	if len(lines) != 6 {
		r.Fatalf("want six curl lines in:\n%s", r.printed())
	}
	words := shellWord.FindAllString(strings.Replace(lines[n], " -i ", " ", 1), -1)[1:]
	target, err := url.Parse(strings.Trim(words[len(words)-1], "'"))
	if err != nil {
		r.Fatal(err)
	}
	client, method, body := testgate.NewClient(r, target.Host), http.MethodGet, ""
	for ; len(words) > 1; words = words[2:] {
		value := strings.Trim(words[1], "'")
		switch name, rest, _ := strings.Cut(value, ":"); words[0] {
		case "-w":
		case "-u":
			client = client.Basic(name, rest)
		case "-H":
			client = client.Header(name, strings.TrimSpace(rest))
		case "-d":
			client, method, body = client.Header("Content-Type", "application/x-www-form-urlencoded"), http.MethodPost, value
		default:
			r.Fatalf("%s: unknown option %s", lines[n], words[0])
		}
	}
	return client.Do(method, target.RequestURI(), body)
}

const alice, bob = 0, 1

func (r running) queues(user int) string {
	r.Helper()
	var rows []struct{ Name string }
	r.curl(user).Expect(http.StatusOK).JSON(&rows)
	var names []string
	for _, row := range rows {
		names = append(names, row.Name)
	}
	return strings.Join(names, " ")
}

func (r running) wantQueues(ofAlice string) {
	r.Helper()
	if got := r.queues(alice) + "; " + r.queues(bob); got != ofAlice+"; orders payroll.eu experiments" {
		r.Errorf("alice and bob see %s", got)
	}
}

func TestThePrintedLinesDoWhatTheySay(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's a demo")
	r := start(t, dir)
	r.wantQueues("orders payroll.eu")
	r.curl(2).Expect(http.StatusNotFound)
	r.curl(3).Expect(http.StatusNotFound, "route_blocked")
	r.curl(4).Expect(http.StatusCreated, "queued")
	r.curl(5).Expect(http.StatusOK, `"hello"`)

	saveRule := regexp.MustCompile(`(?ms)^cat > .*^END$`).FindString(r.printed())
	if output, err := exec.Command("sh", "-c", saveRule).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	testgate.Eventually(t, "the rule hides the queue", func() bool { return r.queues(alice) == "orders" })

	broken := filepath.Join(dir, "policies", "broken.rego")
	if err := os.WriteFile(broken, []byte("package mqgate.custom\n\ndeny contains \"everything\" if {\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.await("broken.rego")
	r.wantQueues("orders")

	r.stop()
	if err := os.Remove(broken); err != nil {
		t.Fatal(err)
	}
	start(t, dir).wantQueues("orders")
}

func TestATakenPortIsReportedAndLeftAlone(t *testing.T) {
	files, err := openFolder(t.TempDir(), freeAddresses(t))
	if err != nil {
		t.Fatal(err)
	}
	other, err := net.Listen("tcp", files.Management.Listen)
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	if err := (demo{dir: files.Dir}).run(t.Context()); err == nil || !strings.Contains(err.Error(), files.Management.Listen) {
		t.Errorf("got %v", err)
	}
}

func TestThePrintedLoginOpensAConsoleWithSomethingToShow(t *testing.T) {
	r := start(t, t.TempDir())
	login := regexp.MustCompile(`http://(\S+)/console/ +as (\w+), with the password (\w+)`).FindStringSubmatch(r.printed())
	if login == nil {
		t.Fatalf("no login to the console in:\n%s", r.printed())
	}
	console := testgate.NewClient(t, login[1]).Basic(login[2], login[3])
	for page, text := range map[string]string{
		"decisions?outcome=refused": "only admin keys may write to audit queues",
		"decisions?outcome=limited": "globex-ingest",
		"policy":                    "/console/decisions/", // an example of a disagreement
		"tenants":                   "push_blocked",
	} {
		testgate.Eventually(t, page+" shows "+text, func() bool {
			return strings.Contains(console.Get("/console/"+page).Expect(http.StatusOK).Body, text)
		})
	}
}
