package management

import (
	"mime"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/definitions"
	"github.com/mqgate/mqgate/domain/topology"
	"github.com/mqgate/mqgate/engine"
)

func (h *handler) askExport() error {
	lists := &h.surface.lists
	ask(h, lists.vhosts, h.snapshot.Vhosts, nil)
	ask(h, lists.exchanges, h.snapshot.Exchanges, nil)
	ask(h, lists.queues, h.snapshot.Queues, nil)
	ask(h, lists.bindings, h.snapshot.Bindings, nil)
	return nil
}

func (h *handler) export() {
	if !h.vhostFound() {
		return
	}
	call := h.call
	visible := topology.Objects{
		Vhosts:    shown(h.snapshot.Vhosts, call.Lists[0]),
		Exchanges: shown(h.snapshot.Exchanges, call.Lists[1]),
		Queues:    shown(h.snapshot.Queues, call.Lists[2]),
		Bindings:  shown(h.snapshot.Bindings, call.Lists[3]),
	}
	if name := h.query("download"); name != "" {
		call.HTTP.Response.Header.Set(fasthttp.HeaderContentDisposition, mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	if call.Vhost != "" {
		h.answer(encode(definitions.ExportVhost(h.surface.product, h.snapshot, visible, h.snapshot.Vhost(call.Vhost))))
		return
	}
	users := call.State.Directory.Users
	permissions := slices.DeleteFunc(definitions.PermissionsOf(users), func(entry definitions.Permission) bool {
		return !call.Sees(engine.Object{Vhost: entry.Vhost})
	})
	h.answer(encode(definitions.ExportCluster(h.surface.product, h.snapshot, visible, users, permissions)))
}
