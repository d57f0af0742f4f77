//go:build real

package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/mqgate/mqgate/internal/testgate"
)

var screenshots = flag.String("screenshots", "", "a folder for a picture of each page")

// browser is a Chromium that is logged in as an auditor.
type browser struct {
	*site
	ctx context.Context
}

// watchPolicy collects what the content security policy blocks, and the script's errors.
const watchPolicy = `window.faults = [];
addEventListener("securitypolicyviolation", (e) => faults.push(e.violatedDirective + " " + e.blockedURI));
addEventListener("error", (e) => faults.push(e.message || "cannot load " + e.target.outerHTML), true);`

func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: `make test-real` installs it", err)
	}
	b := &browser{site: newSite(t)}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(testgate.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WindowSize(1360, 900))
	ctx, expire := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stop(); expire() })
	b.ctx = ctx
	// From here on the browser remembers the login, as it does after asking for it.
	b.do(chromedp.Navigate(fmt.Sprintf("http://%s:%s@%s/console/", testgate.AdminName, testgate.AdminPassword, b.Admin.Address)))
	_, err = chromedp.Call(ctx, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: watchPolicy})
	b.check(err)
	return b
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, steps...))
}

// load does steps that end on another page.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	b.check(err)
}

func (b *browser) visit(target string) { b.t.Helper(); b.do(chromedp.Navigate(b.Admin.URL() + target)) }

func (b *browser) evaluate(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return value
}

// sees waits until an element shows a text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	testgate.Eventually(b.t, selector+" shows "+text, func() bool {
		return strings.Contains(b.evaluate(fmt.Sprintf("document.querySelector(%q)?.innerText", selector)), text)
	})
}

func (b *browser) photograph(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.check(err)
		b.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

func TestEveryPageInABrowser(t *testing.T) {
	b := newBrowser(t)
	for name, target := range b.everyPage() {
		b.visit(target)
		if !strings.HasPrefix(name, "tenant") && name != "search" {
			b.sees("main", markup)
		}
		backgrounds := map[string]bool{}
		for scheme, width := range map[string]int64{"light": 1360, "dark": 390} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			b.check(err)
			b.do(chromedp.EmulateViewport(width, 800))
			if b.evaluate("document.documentElement.scrollWidth > innerWidth") != "false" {
				t.Errorf("%s is wider than %d pixels", name, width)
			}
			backgrounds[b.evaluate("getComputedStyle(document.body).backgroundColor")] = true
			b.photograph(name + "-" + scheme)
		}
		if len(backgrounds) != 2 {
			t.Errorf("%s has the backgrounds %v in light and dark", name, backgrounds)
		}
		if faults := b.evaluate(`[...faults, ...document.querySelectorAll("main img"), ...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
			.filter((field) => !field.labels.length && !field.ariaLabel).map((field) => "no label: " + field.name)]`); faults != "" {
			t.Errorf("%s: %s", name, faults)
		}
	}
}

func TestAWholeInvestigation(t *testing.T) {
	b := newBrowser(t)
	b.visit("/console/")

	// The refusal is found by keyboard alone.
	// KeyEvent would type the slash even though the page takes the key.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	b.check(err)
	b.load(chromedp.KeyEvent("alice" + kb.Enter))
	if query := b.evaluate("location.search"); query != "?principal=alice" {
		t.Fatalf("the search's address ends in %s", query)
	}
	b.sees("#refused", "2")
	b.load(chromedp.KeyEvent("j" + kb.Enter))
	b.sees(".crumbs", b.refusal)
	b.sees("mark", `deny contains "payroll is for the finance team" if {`)

	b.load(chromedp.Click(chromedp.CSS(".head .primary")))
	b.sees("#live .verdict", "refused")
	b.evaluate(`(rules.focus(), rules.selectionStart = rules.selectionEnd = rules.value.indexOf("\n}"))`)
	b.load(chromedp.KeyEvent(kb.Enter+`input.principal.name != "alice"`), chromedp.Click(chromedp.CSS("#try")))
	b.sees("#live .verdict", "refused")
	b.sees("#draft .verdict", "allowed")
	b.sees("#flips h2", "2 of ")
	b.sees("#flips tbody", "queue:payroll.eu")
	b.sees("ins", `input.principal.name != "alice"`)
	b.photograph("investigation")

	b.load(chromedp.Click(chromedp.CSS("#flips a.at:last-of-type")))
	b.sees(".crumbs", b.refusal)
	b.alice.Get("/api/queues/prod/payroll.eu").Expect(404)
}

func TestTheLiveTailAddsNewDecisionsAsText(t *testing.T) {
	b := newBrowser(t)
	b.visit("/console/decisions?object=queue:<*&outcome=refused")
	b.sees("#none", "No decisions match")
	b.do(chromedp.Click(chromedp.CSS("#tail")))
	for rows := 1; rows <= 2; rows++ {
		b.alice.Get("/api/queues/prod/payroll.eu")
		id := b.refuseMarkup()
		b.sees(`#log tr:first-child:has([href$="`+id+`"])`, "user:"+markup)
		if got := b.evaluate(`[log.rows.length, ...faults, ...document.querySelectorAll("main img, #none")]`); got != fmt.Sprint(rows) {
			t.Errorf("want %d rows and no faults, got %s", rows, got)
		}
	}
}
