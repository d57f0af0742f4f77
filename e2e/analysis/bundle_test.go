package analysis_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqgate/mqgate/internal/testgate"
)

// repack passes each file of a bundle through change, which drops it by returning "".
func repack(t *testing.T, bundle string, change func(name, text string) string) string {
	unzipped, err := gzip.NewReader(strings.NewReader(bundle))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	from, to := tar.NewReader(unzipped), tar.NewWriter(zipped)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		content, _ := io.ReadAll(from)
		if text := change(header.Name, string(content)); text != "" {
			header.Size = int64(len(text))
			_ = to.WriteHeader(header)
			_, _ = io.WriteString(to, text)
		}
	}
	_, _ = to.Close(), zipped.Close()
	return out.String()
}

func TestAServerTakesOnlySignedNewerBundles(t *testing.T) {
	t.Parallel()
	gate := startOffice(t, testgate.PolicyIn(t, "candidate"), testgate.Files{"candidate/payroll.rego": payrollRule})
	run(t, gate, 0, "policy", "keygen", "signing.key")
	run(t, gate, 0, "policy", "keygen", "other.key")
	build := func(dir, key, sequence string) string {
		run(t, gate, 0, "policy", "build", dir, "--key", key, "--sequence", sequence)
		return gate.Read("bundle.tar.gz")
	}
	var published atomic.Pointer[string]
	var unchanged atomic.Int64
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bundle := *published.Load()
		etag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(bundle[:min(len(bundle), 1<<20)])))
		if r.Header.Get("Authorization") != "Bearer s3cret" {
			w.WriteHeader(http.StatusForbidden)
			return
		} else if r.Header.Get("If-None-Match") == etag {
			unchanged.Add(1)
		}
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(bundle))
	}))
	defer host.Close()

	older, newest := build("policies", "signing.key", "1"), build("policies", "signing.key", "3")
	published.Store(&older)
	gate.Stop()
	gate.Configure(office + fmt.Sprintf("[bundle]\nurl = %q\ntoken = \"s3cret\"\npublic_key = \"signing.key.pub\"\ninterval = \"100ms\"", host.URL+"/b?signature=s3cret"))
	gate.Start()
	as(gate, "bob").Get(payrollQueue).Expect(200)
	testgate.Eventually(t, "the ETag is sent", func() bool { return unchanged.Load() > 0 })

	published.Store(new(build("candidate", "signing.key", "2")))
	testgate.Eventually(t, "the new bundle is live", func() bool { return as(gate, "bob").Get(payrollQueue).Status == 404 })
	for complaint, bundle := range map[string]string{
		"older than the one in use": older,
		"has the same sequence":     build("policies", "signing.key", "2"),
		"by a trusted key":          build("policies", "other.key", "3"),
		"larger than":               strings.Repeat("x", 33<<20),
		"altered": repack(t, newest, func(name, text string) string {
			return text + map[string]string{"grants.csv": "p, *, *, *, *, allow\n"}[name]
		}),
		`is not signed"`: repack(t, newest, func(name, text string) string { return map[bool]string{true: text}[name != ".signatures.json"] }),
	} {
		published.Store(&bundle)
		gate.AwaitLog(complaint)
		as(gate, "bob").Get(payrollQueue).Expect(404)
	}
	if gate.Metric("mqgate_bundle_failing") != 1 || gate.Metric("mqgate_bundle_sequence") != 2 {
		t.Error("the metrics do not show it")
	}

	published.Store(&older)
	gate.Restart()
	as(gate, "bob").Get(payrollQueue).Expect(404)
	for _, mishap := range []func(){
		func() { testgate.Check(t, os.Remove(gate.Path("data/bundle.tar.gz"))) },
		func() { gate.Write("data/bundle.tar.gz", older) },
	} {
		gate.Stop()
		mishap()
		gate.Start()
		as(gate, "bob").Get(payrollQueue).Expect(404)
	}
	host.Close()
	gate.Restart()
	as(gate, "bob").Get(payrollQueue).Expect(404)
	run(t, gate, 1, "explain", "--as", "user:bob", "GET", payrollQueue)

	gate.Configure(office)
	gate.AwaitLog("only a restart changes where")
	gate.Reload()
	as(gate, "bob").Get(payrollQueue).Expect(404)
	if strings.Contains(gate.Log(), "s3cret") {
		t.Error("the log has a secret")
	}
}
