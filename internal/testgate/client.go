package testgate

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Client sends requests to one listener. Its methods that return a Client leave
// the original as it is.
type Client struct {
	// Address is the host and port.
	Address string

	t      testing.TB
	header http.Header
	tls    *tls.Config
	http   *http.Client
}

// NewClient returns a client of a host and port. It follows no redirect.
func NewClient(t testing.TB, address string) Client {
	return Client{Address: address, t: t, header: http.Header{}}.TLS(nil)
}

// For returns a client whose failures end another test, such as a subtest.
func (c Client) For(t testing.TB) Client {
	c.t = t
	return c
}

// TLS returns a client with new connections, secured by config unless it is nil.
func (c Client) TLS(config *tls.Config) Client {
	transport := &http.Transport{TLSClientConfig: config, DisableCompression: true, MaxIdleConnsPerHost: 64}
	c.t.Cleanup(transport.CloseIdleConnections)
	c.tls, c.http = config, &http.Client{
		Transport:     transport,
		Timeout:       Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

// URL is the listener's, without a trailing slash.
func (c Client) URL() string {
	if c.tls != nil {
		return "https://" + c.Address
	}
	return "http://" + c.Address
}

// Header returns a client that sets a header.
func (c Client) Header(name, value string) Client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// Basic returns a client that logs in by name and password.
func (c Client) Basic(name, password string) Client {
	return c.Header("Authorization", Basic(name, password))
}

// Bearer returns a client that presents a key or a token.
func (c Client) Bearer(credential string) Client {
	return c.Header("Authorization", "Bearer "+credential)
}

// Basic returns the Authorization header of a name and password.
func Basic(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

// Get sends a GET.
func (c Client) Get(target string) *Reply {
	c.t.Helper()
	return c.Do(http.MethodGet, target, "")
}

// Post sends a POST.
func (c Client) Post(target, body string) *Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, target, body)
}

// Do sends a request. The target goes out byte for byte, and a body is JSON
// unless a header says otherwise.
func (c Client) Do(method, target, body string) *Reply {
	c.t.Helper()
	return Must(c.Try(method, target, body))(c.t)
}

// Try is [Client.Do] that returns its error.
func (c Client) Try(method, target, body string) (*Reply, error) {
	request, err := http.NewRequest(method, c.URL(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	url := request.URL
	if url.Opaque, url.RawQuery, url.ForceQuery = strings.Cut(target, "?"); strings.HasPrefix(url.Opaque, "//") {
		url.Path, url.RawPath, url.Opaque = url.Opaque, url.Opaque, "" // As opaque it would be taken for a host.
	}
	if request.Header = c.header.Clone(); body != "" && c.header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readReply(c.t, method+" "+target, response)
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string

	t       testing.TB
	request string
}

func readReply(t testing.TB, request string, response *http.Response) (*Reply, error) {
	body, err := io.ReadAll(response.Body)
	return &Reply{response.StatusCode, response.Header, string(body), t, request}, err
}

// Expect ends the test unless the reply has the status, and each text in its body.
func (r *Reply) Expect(status int, texts ...string) *Reply {
	r.t.Helper()
	for _, text := range append(texts, "") {
		if r.Status != status || !strings.Contains(r.Body, text) {
			r.t.Fatalf("%.200s: got %d %.2000s\nwant %d %s", r.request, r.Status, r.Body, status, text)
		}
	}
	return r
}

// JSON decodes the body.
func (r *Reply) JSON(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), into); err != nil {
		r.t.Fatalf("%.200s: %v in %d %.2000s", r.request, err, r.Status, r.Body)
	}
}

// Conn is a connection for requests that are written by hand.
type Conn struct {
	net.Conn
	t       testing.TB
	replies *bufio.Reader
}

// Dial connects until the test ends. The client's headers play no part.
func (c Client) Dial() *Conn {
	c.t.Helper()
	conn := Must(net.Dial("tcp", c.Address))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	Check(c.t, conn.SetDeadline(time.Now().Add(Patience)))
	if c.tls != nil {
		conn = tls.Client(conn, c.tls)
	}
	return &Conn{conn, c.t, bufio.NewReader(conn)}
}

// Send writes text as it is.
func (c *Conn) Send(text string) *Conn {
	c.t.Helper()
	Must(io.WriteString(c, text))(c.t)
	return c
}

// Reply reads the next reply.
func (c *Conn) Reply() *Reply {
	c.t.Helper()
	return Must(c.TryReply())(c.t)
}

// TryReply is [Conn.Reply] that returns its error, as for a closed connection.
func (c *Conn) TryReply() (*Reply, error) {
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readReply(c.t, "a raw request", response)
}
