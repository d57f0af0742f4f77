package gateway

import (
	"fmt"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/domain/upstream"
	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/engine/audit"
	"github.com/mqgate/mqgate/server"
)

type filterFunc func(dst, reply []byte, keep func(queue []byte) bool) ([]byte, error)

// serveList relays a list without the rows that the caller may not see, and
// records them before the client gets any.
func (h *handler) serveList(of string, filter filterFunc) {
	c, response := h.call, &h.call.HTTP.Response
	h.upstream.Whole = true
	if !h.relay() {
		return
	}

	list, seesAll, began := audit.List{Of: of}, c.State.DecideRelayed(&c.Question, "", true).Allow, time.Now()
	var names audit.RowCollector
	overdue := false
	filtered, err := filter(nil, response.Body(), func(queue []byte) bool {
		if overdue = overdue || (!seesAll && time.Since(began) > engine.RelayPatience); overdue {
			return false
		}
		shown := seesAll || c.State.DecideRelayed(&c.Question, server.Borrow(queue), false).Allow
		if names.Add(server.Borrow(queue), shown); shown {
			list.Shown++
			return true
		}
		list.Hidden++
		return false
	})

	outcome := audit.Outcome{Status: response.StatusCode(), Lists: []audit.List{list}}
	if err == nil {
		outcome.Rows = names.Rows()
	}
	h.receipt.counts.BytesOut = 0
	switch {
	case overdue:
		h.refuse(engine.PolicyError)
	case err != nil && !seesAll:
		h.refuse(h.gateway.failures.note(fmt.Errorf("%w: filtering a list: %w", upstream.ErrBroken, err)))
	case c.RecordOutcome(outcome) != nil:
		h.refuse(engine.Unavailable)
	default:
		if !seesAll {
			response.Header.Del(fasthttp.HeaderETag)
			response.SetBodyRaw(filtered)
			response.Header.SetContentLength(len(filtered))
		}
		h.receipt.counts.BytesOut = int64(len(response.Body()))
	}
}
