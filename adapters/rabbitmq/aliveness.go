package rabbitmq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqgate/mqgate/domain/topology"
)

// probeArgument marks an aliveness queue, which no list shows.
const probeArgument = "mqgate-aliveness"

func (b *Broker) isProbe(queue *topology.Queue) bool {
	return queue.Exclusive && queue.Arguments.Get(probeArgument).Plain() == b.probeMark
}

// Aliveness makes a round trip over AMQP. Callers who ask at the same time share one.
func (b *Broker) Aliveness(ctx context.Context, vhost string) error {
	_, err, _ := b.probes.Do(vhost, func() (any, error) {
		step, err := b.probe(ctx, vhost)
		if refused, ok := errors.AsType[*amqp.Error](err); ok && refused.Code == amqp.NotAllowed && b.client.enter(ctx, vhost) == nil {
			step, err = b.probe(ctx, vhost)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot %s: %s", step, cause(ctx, err))
		}
		return nil, nil
	})
	return err
}

// cause words an error for a caller, who is not told the broker's address.
func cause(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return "the broker did not answer in time"
	}
	if refused, ok := errors.AsType[*amqp.Error](err); ok && refused.Code != amqp.FrameError {
		return refused.Reason
	}
	if errors.Is(err, errLost) {
		return err.Error()
	}
	return "no connection to the broker"
}

var errLost = errors.New("the test message did not come back")

// probe returns the step that failed, with its error.
func (b *Broker) probe(ctx context.Context, vhost string) (step string, err error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	conn, err := b.client.dial(ctx, vhost)
	if err != nil {
		return "connect over AMQP", err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return "open a channel", err
	}
	// As an exclusive queue it goes with the connection, whatever happens below.
	queue, err := channel.QueueDeclare("", false, false, true, false, amqp.Table{probeArgument: b.probeMark, amqp.QueueTypeArg: amqp.QueueTypeClassic})
	if err != nil {
		return "declare a queue", err
	}
	sent := rand.Text()
	if err := channel.PublishWithContext(ctx, topology.DefaultExchange, queue.Name, false, false, amqp.Publishing{Body: []byte(sent)}); err != nil {
		return "publish", err
	}
	received, found, err := channel.Get(queue.Name, true)
	if err == nil && (!found || string(received.Body) != sent) {
		err = errLost
	}
	if err != nil {
		return "receive", err
	}
	_, err = channel.QueueDelete(queue.Name, false, false, false)
	return "delete the queue", err
}

// dial connects until ctx ends, which frees whatever waits on the connection.
func (c *Client) dial(ctx context.Context, vhost string) (*amqp.Connection, error) {
	return amqp.DialConfig(c.options.AMQPURL, amqp.Config{
		SASL:       []amqp.Authentication{&amqp.PlainAuth{Username: c.options.Username, Password: c.options.Password}},
		Vhost:      vhost,
		Locale:     "en_US",
		Properties: amqp.Table{"connection_name": "mqgate aliveness test"},
		Dial: func(network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
	})
}

// Health asks the broker. Its reason is not passed on, since it may name vhosts.
func (b *Broker) Health(ctx context.Context, check topology.HealthCheck) error {
	switch err := b.client.get(ctx, path("health", "checks", string(check)), nil); statusOf(err) {
	case 0:
		if err != nil {
			return errors.New(cause(ctx, err))
		}
		return nil
	case http.StatusNotFound:
		return fmt.Errorf("this version of RabbitMQ has no check %s", check)
	default:
		return fmt.Errorf("RabbitMQ fails the check %s", check)
	}
}
