// Package upstream describes a call that the gateway relays to the broker.
package upstream

import (
	"errors"
	"time"
)

// The ways in which a call fails. After any but ErrUnreachable, the broker may
// have acted on the request.
var (
	ErrUnreachable = errors.New("the broker cannot be reached")
	ErrBroken      = errors.New("the broker gave no complete reply")
	ErrTimeout     = errors.New("the broker did not answer in time")
	ErrClientGone  = errors.New("the client hung up")
)

// RequestIDHeader carries a call's id to the broker, and back to the client.
const RequestIDHeader = "X-Queen-Request-Id"

// Call is what the gateway adds to a client's request to relay it.
type Call struct {
	// Target is the path and query to send, escaped.
	Target []byte
	Body   []byte
	// Tenant is the tenant's UUID, or empty for an operator.
	Tenant    string
	RequestID []byte
	// Timeout is the wait for the reply to begin, and then for each further piece.
	Timeout time.Duration
	// Plain asks for a reply that is not compressed, because it will be read.
	Plain bool
	// Whole asks for the reply in memory however long it is, because it will be changed.
	Whole bool
	// Stores makes the call outlast a client that hangs up, because only the
	// reply tells how many messages the broker has kept.
	Stores   bool
	Observer Observer
}

// Observer follows the body of a reply on its way to the client. A long reply
// is still under way when the handler returns.
type Observer interface {
	// Begin is called when the broker has begun to answer.
	Begin()
	// Piece gets the next bytes, which are valid only during the call.
	Piece(body []byte)
	// End is called once for every call that did not fail, when no more pieces will come.
	End()
}
