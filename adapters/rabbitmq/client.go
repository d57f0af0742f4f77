// Package rabbitmq stands in front of a real RabbitMQ, through one service
// account. Its requests are its own: nothing of a caller's is passed on but the
// names and settings of objects.
package rabbitmq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqgate/mqgate/domain/topology"
)

// Options name a broker and the service account. The URLs hold no login.
type Options struct {
	ManagementURL, AMQPURL string
	Username, Password     string
	Log                    *slog.Logger
}

// Client calls a broker's management API.
type Client struct {
	options Options
	http    *http.Client
}

// maxConnections bounds the requests that the broker works on for one client.
const maxConnections = 32

// NewClient returns a client. It connects when it is first used.
func NewClient(options Options) *Client {
	return &Client{options, &http.Client{
		// RabbitMQ closes an idle connection after a minute.
		Transport: &http.Transport{
			MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections, IdleConnTimeout: 30 * time.Second, DisableCompression: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// refusal is a reply that is not a success.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("RabbitMQ answered %d: %s", r.status, r.reason), ": ")
}

// statusOf returns the status of a refusal, or 0 for any other error.
func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return 0
}

// Clients choose names and arguments, and an odd one must not spoil a whole list.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func (c *Client) get(ctx context.Context, target string, into any) error {
	_, err := c.call(ctx, http.MethodGet, target, nil, into)
	return err
}

// call sends body and decodes the reply into into. Either may be nil.
func (c *Client) call(ctx context.Context, method, target string, body, into any) (status int, err error) {
	var content []byte
	if body != nil {
		if content, err = json.Marshal(body); err != nil {
			return 0, topology.Invalid.Errorf("names and settings should be UTF-8 text")
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.options.ManagementURL+"/api/"+target, bytes.NewReader(content))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	return c.send(request, into)
}

func (c *Client) send(request *http.Request, into any) (status int, err error) {
	request.SetBasicAuth(c.options.Username, c.options.Password)
	// A purge offers no JSON, and would be refused without the second.
	request.Header.Set("Accept", "application/json, */*;q=0.1")
	response, err := c.http.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	switch status = response.StatusCode; {
	case status >= http.StatusMultipleChoices:
		var failure struct {
			Reason jsontext.Value `json:"reason"`
		}
		_ = json.UnmarshalRead(io.LimitReader(response.Body, 1<<20), &failure, lenient) // Some have no body.
		return status, &refusal{status, topology.Value(failure.Reason).Plain()}
	case into == nil:
		return status, nil
	}
	if err := json.UnmarshalRead(response.Body, into, lenient); err != nil {
		return status, fmt.Errorf("reading %s: %w", request.URL.Path, err)
	}
	return status, nil
}

// path joins segments, each escaped.
func path(segments ...string) string {
	escaped := make([]string, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
	}
	return strings.Join(escaped, "/")
}
