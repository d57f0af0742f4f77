package rabbitmq

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/mqgate/mqgate/domain/topology"
)

// write is a request that changes something in a vhost.
type write struct {
	method, target string
	body           any
	vhost          string
	// names are those of the queues and exchanges that it is about.
	names []string
	// missing is the fault that a 404 stands for.
	missing topology.Fault
}

// change sends a write, and turns a refusal into a [topology.Error].
func (c *Client) change(ctx context.Context, w write) (status int, err error) {
	if err := w.checkNames(); err != nil {
		return 0, err
	}
	status, err = c.call(ctx, w.method, w.target, w.body, nil)
	if status == http.StatusUnauthorized {
		if err := c.enter(ctx, w.vhost); err != nil {
			return 0, err
		}
		status, err = c.call(ctx, w.method, w.target, w.body, nil)
	}
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return status, err
	case status == http.StatusBadRequest && strings.HasPrefix(refused.reason, "inequivalent"):
		return status, topology.Inequivalent.Errorf("%s", refused.reason)
	case status == http.StatusBadRequest, status == http.StatusPreconditionFailed:
		return status, topology.Invalid.Errorf("%s", refused.reason)
	case status == http.StatusNotFound && refused.reason == "vhost_not_found" && w.missing != topology.NotFound:
		return status, topology.VhostMissing.Errorf("no vhost '%s'", w.vhost)
	case status == http.StatusNotFound:
		return status, w.missing.Errorf("%s", refused.reason)
	case status == http.StatusUnauthorized:
		return status, w.forbidden()
	default:
		return status, err
	}
}

func (w write) forbidden() error {
	for _, name := range w.names {
		if topology.Reserved(name) {
			return topology.ReservedName.Errorf("name '%s' contains reserved prefix 'amq.*'", name)
		}
	}
	return topology.Invalid.Errorf("the permissions of mqgate's service account in vhost '%s' do not allow it", w.vhost)
}

// checkNames refuses a name that RabbitMQ would take for another, which nobody
// has decided on: it drops line breaks, and resolves dots in a path.
func (w write) checkNames() error {
	for _, name := range append([]string{w.vhost}, w.names...) {
		switch {
		case name == topology.DefaultExchange:
			return topology.ReservedName.Errorf("operation not permitted on the default exchange")
		case name == "." || name == ".." || strings.ContainsAny(name, "\r\n") || !utf8.ValidString(name):
			return topology.Invalid.Errorf("RabbitMQ's API cannot carry the name %q", name)
		}
	}
	return nil
}

// enter gives the service account a permission entry for a vhost where it has
// none, as RabbitMQ gives one to a vhost's creator. Even an administrator needs
// one to write or to connect. An entry that exists is the operator's, and stays.
func (c *Client) enter(ctx context.Context, vhost string) error {
	target := path("permissions", vhost, c.options.Username)
	if err := c.get(ctx, target, nil); statusOf(err) != http.StatusNotFound {
		return err
	}
	status, err := c.call(ctx, http.MethodPut, target, map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil)
	if status == http.StatusCreated {
		c.options.Log.InfoContext(ctx, "the service account took a permission entry", "vhost", vhost, "user", c.options.Username)
	}
	return err
}
