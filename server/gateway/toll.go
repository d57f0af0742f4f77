package gateway

// A request's limits are applied once it is read and decided, and a refusal is
// free. For a request past one of these sizes, that would let a tenant keep the
// node busy at no cost to its rate, so it pays a toll: its request token,
// taken first and spent even on a refusal.
const (
	costlyBodyBytes = 16 << 10
	costlyQueues    = 16
)

// payForBody takes the toll for a body that is long or of unknown length, before it is read.
func (h *handler) payForBody() error {
	const chunked = -1
	if length := h.call.HTTP.Request.Header.ContentLength(); length == chunked || (length > costlyBodyBytes && length <= MaxBodyBytes) {
		return h.payToll()
	}
	return nil
}

// payForNames takes the toll for a body that names many queues, before they are
// decided and recorded. A body that the plan has no room for is spared both.
func (h *handler) payForNames() error {
	configured := h.call.Principal.Tenant
	if len(h.ticket.Queues) <= costlyQueues || configured == nil {
		return nil
	}
	if err := h.payToll(); err != nil {
		return err
	}
	if refusal := h.ticket.Oversize(configured.Plan); refusal.Refused() {
		return h.gateway.rejection(refusal, configured.Plan)
	}
	return nil
}

func (h *handler) payToll() error {
	if h.toll != nil || h.call.Principal.Tenant == nil {
		return nil
	}
	err := h.take(&h.prepaid)
	if err == nil {
		h.toll = &h.prepaid
	}
	return err
}

// takeInPlaceOfToll exchanges the toll for the request's own ticket.
func (h *handler) takeInPlaceOfToll() error {
	h.toll.Cancel()
	h.toll = nil
	err := h.take(&h.ticket)
	if err != nil {
		_ = h.payToll() // If another request has taken the token, it is spent too.
	}
	return err
}
