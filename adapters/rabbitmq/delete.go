package rabbitmq

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mqgate/mqgate/domain/topology"
)

// DeleteVhost removes a vhost with everything in it.
func (b *Broker) DeleteVhost(ctx context.Context, name string) error {
	_, err := b.client.change(ctx, write{method: http.MethodDelete, target: path("vhosts", name), vhost: name, missing: topology.NotFound})
	if err == nil {
		b.showAll(ctx)
	}
	return err
}

// DeleteExchange removes an exchange with its bindings.
func (b *Broker) DeleteExchange(ctx context.Context, vhost, name string, only topology.Conditions) error {
	return b.remove(ctx, deletion("exchanges", vhost, name, conditions(only)), func(s *topology.Snapshot) topology.Objects {
		return topology.Objects{
			Exchanges: []*topology.Exchange{{Vhost: vhost, Name: name}},
			Bindings:  append(bindingsTo(s, vhost, topology.KindExchange, name), topology.Cut(s.Bindings, s.BindingsFrom(vhost, name))...),
		}
	})
}

// DeleteQueue removes a queue with its bindings.
func (b *Broker) DeleteQueue(ctx context.Context, vhost, name string, only topology.Conditions) error {
	return b.remove(ctx, deletion("queues", vhost, name, conditions(only)), func(s *topology.Snapshot) topology.Objects {
		return topology.Objects{Queues: []*topology.Queue{{Vhost: vhost, Name: name}}, Bindings: bindingsTo(s, vhost, topology.KindQueue, name)}
	})
}

// Unbind removes a binding by the broker's own key for it.
func (b *Broker) Unbind(ctx context.Context, binding *topology.Binding) error {
	w := bindingWrite(http.MethodDelete, binding, topology.NotFound)
	if err := w.checkNames(); err != nil {
		return err
	}
	var rows []bindingRow
	if err := b.client.get(ctx, w.target, &rows); err != nil && statusOf(err) != http.StatusNotFound {
		return err
	}
	i := slices.IndexFunc(rows, func(row bindingRow) bool { return *row.binding() == *binding })
	if i < 0 {
		return topology.NotFound.Errorf("no such binding")
	}
	// The key is decoded twice, which lets one that is only dots through.
	w.target += "/" + url.PathEscape(strings.ReplaceAll(rows[i].PropertiesKey.value, ".", "%2E"))
	gone := rows[i].binding()
	return b.remove(ctx, w, func(*topology.Snapshot) topology.Objects {
		return topology.Objects{Bindings: []*topology.Binding{gone}}
	})
}

// Purge drops a queue's ready messages.
func (b *Broker) Purge(ctx context.Context, vhost, queue string) error {
	_, err := b.client.change(ctx, deletion("queues", vhost, queue, "/contents"))
	if err == nil {
		b.showQueue(ctx, vhost, queue)
	}
	return err
}

func deletion(list, vhost, name, suffix string) write {
	return write{method: http.MethodDelete, target: path(list, vhost, name) + suffix, vhost: vhost, names: []string{name}, missing: topology.NotFound}
}

func conditions(only topology.Conditions) string {
	return fmt.Sprintf("?if-unused=%t&if-empty=%t", only.IfUnused, only.IfEmpty)
}

// remove sends a deletion, and takes what goes with it out of the snapshots.
func (b *Broker) remove(ctx context.Context, w write, goes func(*topology.Snapshot) topology.Objects) error {
	if _, err := b.client.change(ctx, w); err != nil {
		return err
	}
	if now, err := b.toPatch(); err != nil || slices.ContainsFunc(goes(now).Bindings, func(binding *topology.Binding) bool {
		source := now.Exchange(binding.Vhost, binding.Source)
		return source != nil && source.AutoDelete
	}) {
		b.showAll(ctx)
		return nil //nolint:nilerr // The deletion is done.
	}
	b.show(func(s *topology.Snapshot) *topology.Snapshot { return s.With(topology.Objects{}, goes(s)) })
	return nil
}

func bindingsTo(s *topology.Snapshot, vhost string, kind topology.Kind, name string) (bindings []*topology.Binding) {
	for _, row := range s.BindingsTo(vhost, kind, name) {
		bindings = append(bindings, s.Bindings[row])
	}
	return bindings
}
