package rabbitmq

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

	"github.com/mqgate/mqgate/domain/topology"
)

// Connections lists the clients' connections. It reads the broker's own
// register of them, since its statistics are seconds behind.
func (c *Client) Connections(ctx context.Context) ([]topology.Connection, error) {
	var rows []struct {
		Name  string `json:"name"`
		User  string `json:"user"`
		Vhost string `json:"vhost"`
	}
	if err := c.get(ctx, "connections?disable_stats=true", &rows); err != nil {
		return nil, err
	}
	connections := make([]topology.Connection, len(rows))
	for i, row := range rows {
		// A name is "client -> broker", with any proxy in between.
		client, _, _ := strings.Cut(row.Name, " -> ")
		peer, _ := netip.ParseAddrPort(client)
		connections[i] = topology.Connection{Name: row.Name, User: row.User, Vhost: row.Vhost, Address: peer.Addr().Unmap().WithZone("")}
	}
	return connections, nil
}

// Consumers lists the consumers as of a few seconds ago. A broker that keeps no
// statistics has none to tell of, and known is false.
func (c *Client) Consumers(ctx context.Context) (consumers []topology.Consumer, known bool, err error) {
	var rows []struct {
		Queue struct {
			Vhost string `json:"vhost"`
			Name  string `json:"name"`
		} `json:"queue"`
		Channel orEmpty[struct {
			Connection string `json:"connection_name"`
		}] `json:"channel_details"`
	}
	if err := c.get(ctx, "consumers?columns=queue,channel_details", &rows); statusOf(err) == http.StatusBadRequest {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	for _, row := range rows {
		consumers = append(consumers, topology.Consumer{Connection: row.Channel.value.Connection, Vhost: row.Queue.Vhost, Queue: row.Queue.Name})
	}
	return consumers, true, nil
}

// OwnUsers lists the users of the broker's internal backend.
func (c *Client) OwnUsers(ctx context.Context) (names []string, err error) {
	var rows []struct {
		Name string `json:"name"`
	}
	err = c.get(ctx, "users?columns=name", &rows)
	for _, row := range rows {
		names = append(names, row.Name)
	}
	return names, err
}

// Disconnect closes a connection, unless it is gone already. The client is told the reason.
func (c *Client) Disconnect(ctx context.Context, name, reason string) error {
	target := c.options.ManagementURL + "/api/" + path("connections", name) + "?disable_stats=true"
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, target, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Reason", reason)
	if status, err := c.send(request, nil); status != http.StatusNotFound {
		return err
	}
	return nil
}
