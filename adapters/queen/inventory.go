package queen

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/upstream"
)

const (
	queuesPath       = "/api/v1/resources/queues"
	inventoryTimeout = 10 * time.Second
)

var errNotFound = errors.New("status 404")

type named struct {
	Name string `json:"name"`
}

// Queues lists the names of a tenant's queues.
func (c *Client) Queues(tenant string) ([]string, error) {
	var reply struct {
		Queues []named `json:"queues"`
	}
	err := c.get(tenant, queuesPath, &reply)
	if err == nil && reply.Queues == nil {
		err = fmt.Errorf("%w: it has no list of queues", upstream.ErrBroken)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the tenant's queues: %w", err)
	}
	return names(reply.Queues), nil
}

// Partitions lists the names of a queue's partitions. A missing queue has none.
func (c *Client) Partitions(tenant, queue string) ([]string, error) {
	var reply struct {
		Partitions []named `json:"partitions"`
	}
	err := c.get(tenant, queuesPath+"/"+url.PathEscape(queue), &reply)
	if err == nil && reply.Partitions == nil {
		err = fmt.Errorf("%w: it has no list of partitions", upstream.ErrBroken)
	}
	if err != nil && !errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("listing a queue's partitions: %w", err)
	}
	return names(reply.Partitions), nil
}

func (c *Client) get(tenant, path string, into any) error {
	var (
		header fasthttp.RequestHeader
		reply  fasthttp.Response
	)
	header.Set(fasthttp.HeaderAccept, "application/json")
	call := &upstream.Call{
		Target: []byte(path), Tenant: tenant, RequestID: []byte(uuid.NewString()),
		Timeout: inventoryTimeout, Whole: true, Observer: unobserved{},
	}
	if err := c.exchange(nil, &header, call, &reply); err != nil {
		return err
	}
	switch status := reply.StatusCode(); status {
	case fasthttp.StatusOK:
	case fasthttp.StatusNotFound:
		return fmt.Errorf("%w: %w", upstream.ErrBroken, errNotFound)
	default:
		return fmt.Errorf("%w: status %d", upstream.ErrBroken, status)
	}
	if err := json.Unmarshal(reply.Body(), into); err != nil {
		return fmt.Errorf("%w: %w", upstream.ErrBroken, err)
	}
	return nil
}

func names(rows []named) []string {
	list := make([]string, len(rows))
	for i, row := range rows {
		list[i] = row.Name
	}
	return list
}

type unobserved struct{}

func (unobserved) Begin()       {}
func (unobserved) Piece([]byte) {}
func (unobserved) End()         {}
