package serving

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqgate/mqgate/domain/identity"
	"github.com/mqgate/mqgate/internal/testgate"
)

const overview = "/api/overview"

func hashedUser(password string) string {
	return fmt.Sprintf("[[users]]\nname = 'alice'\npassword_hash = %q\ntags = ['management']\n", identity.HashPassword(password))
}

func TestFailedLoginsLookAlike(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, management+users+hashedUser("first"))
	missing := gate.Management.Get(overview).Expect(401)
	if missing.Body != "" || missing.Header.Get("WWW-Authenticate") != `Basic realm="RabbitMQ Management"` {
		t.Errorf("without a login: %v %q", missing.Header, missing.Body)
	}
	forms := map[string]bool{}
	for name, claimed := range map[string]string{"alice": "user:alice", "bob": "user:bob", "nobody": "", "": ""} {
		reply := gate.Management.Basic(name, "wrong").Get(overview).Expect(401, `{"error":"not_authorized","reason":"Not_Authorized"}`)
		if record := gate.Record(reply); record.Claimed != claimed || record.Principal != "anonymous" {
			t.Errorf("the record for %q is %s", name, record.JSON)
		}
		reply.Header.Del("Date")
		reply.Header.Del("X-Decision-Id")
		forms[fmt.Sprint(reply.Header, reply.Body)] = true
	}
	if len(forms) != 1 {
		t.Errorf("the replies differ: %v", forms)
	}

	gate.Management.Basic("alice", "first").Get(overview).Expect(200)
	gate.Configure(management + hashedUser("second"))
	gate.Reload()
	gate.Management.Basic("alice", "first").Get(overview).Expect(401)
	gate.Management.Basic("alice", "second").Get(overview).Expect(200)
}

func TestKnownCallerIsServedThroughAFloodOfGuesses(t *testing.T) {
	t.Parallel()
	gate := testgate.Start(t, management+hashedUser("right"))
	alice := gate.Management.Basic("alice", "right")
	alice.Get(overview).Expect(200)

	const guesses = 60
	var flood sync.WaitGroup
	var answered atomic.Int32
	defer flood.Wait()
	for i := range guesses {
		flood.Go(func() {
			defer answered.Add(1)
			reply, err := gate.Management.Basic("alice", strconv.Itoa(i)).Try("GET", overview, "")
			if err != nil || reply.Status != 401 && reply.Status != 503 {
				t.Errorf("a guess got %+v, %v", reply, err)
			}
		})
	}
	for answered.Load() < guesses {
		alice.Get(overview).Expect(200)
		time.Sleep(20 * time.Millisecond)
	}
}

func TestEachListenerTakesOnlyItsOwnTokens(t *testing.T) {
	t.Parallel()
	_, config := gateway(t)
	config += management
	listeners := []string{"management", "gateway", "admin"}
	for _, listener := range listeners {
		config += tokenSection(listener, "secret = '"+secret+"'")
	}
	gate := testgate.Start(t, config)
	accepting := func(claims testgate.Claims) string {
		token, accepted := testgate.Token(t, secret, claims), ""
		for i, reply := range []*testgate.Reply{
			gate.Management.Basic("ignored", token).Get(overview),
			gate.Gateway.Bearer(token).Get("/api/v1/resources/queues"),
			gate.Admin.Bearer(token).Get("/metrics"),
		} {
			if reply.Status == 200 {
				accepted += listeners[i]
			} else {
				reply.Expect(401)
			}
		}
		return accepted
	}
	for _, listener := range listeners {
		claims := claimsFor(listener)
		claims["padding"] = strings.Repeat("p", 12_000) // as a long list of groups makes it
		if got := accepting(claims); got != listener {
			t.Errorf("a token for %s is accepted by %q", listener, got)
		}
	}
	claims := claimsFor("")
	if claims["aud"] = listeners; accepting(claims) != "" {
		t.Error("a token for every listener is accepted")
	}

	claims = claimsFor("admin")
	claims["tags"] = nil
	gate.Admin.Bearer(testgate.Token(t, secret, claims)).Get("/metrics").Expect(403)
}

func TestTokenEndsAtItsExpiryOrWithItsKeyFile(t *testing.T) {
	t.Parallel()
	a, b := testgate.NewSigner(t, "a"), testgate.NewSigner(t, "b")
	gate := testgate.Start(t, management+tokenSection("management", "jwks_file = 'keys.json'"), testgate.Files{"keys.json": testgate.JWKS(t, a)})
	as := func(token string) testgate.Client { return gate.Management.Basic("", token) }

	claims, expires := claimsFor("management"), time.Now().Add(2*time.Second).Truncate(time.Second)
	claims["exp"] = expires.Unix()
	brief := as(a.Token(claims))
	if status := brief.Get(overview).Status; status != 200 && time.Now().Before(expires) {
		t.Errorf("before its expiry: %d", status)
	}
	time.Sleep(time.Until(expires))
	brief.Get(overview).Expect(401)

	old := as(a.Token(claimsFor("management")))
	old.Get(overview).Expect(200)
	gate.Write("keys.json", "{")
	if gate.Reload() {
		t.Error("a broken key set reloaded")
	}
	old.Get(overview).Expect(200)
	gate.Write("keys.json", testgate.JWKS(t, b))
	awaitStatus(t, as(b.Token(claimsFor("management"))), overview, 200)
	old.Get(overview).Expect(401)
}

func TestKeySetURLThroughAnOutageAndARotation(t *testing.T) {
	t.Parallel()
	var keys atomic.Value
	keys.Store("")
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if keys.Load() == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, keys.Load())
	}))
	defer issuer.Close()
	_, tenants := gateway(t)
	gate := testgate.Start(t, tenants+tokenSection("gateway", "jwks_url = '"+issuer.URL+"'"))
	a, b := testgate.NewSigner(t, "a"), testgate.NewSigner(t, "b")
	as := func(signer testgate.Signer) testgate.Client {
		return gate.Gateway.Bearer(signer.Token(claimsFor("gateway")))
	}
	const queues = "/api/v1/resources/queues"

	gate.AwaitLog("cannot fetch jwks_url")
	gate.Gateway.Bearer(acmeKey).Get(queues).Expect(200)
	keys.Store(testgate.JWKS(t, a))
	as(a).Get(queues).Expect(200)
	keys.Store(testgate.JWKS(t, a, b))
	as(b).Get(queues).Expect(200)

	keys.Store("")
	as(testgate.NewSigner(t, "unknown")).Get(queues).Expect(401)
	gate.Reload()
	as(a).Get(queues).Expect(200)
}
