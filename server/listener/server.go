package listener

import (
	"errors"
	"fmt"
	"math"
	"net"
	"runtime/debug"

	"github.com/valyala/fasthttp"
)

func (l *Listener) newServer(t tier) *fasthttp.Server {
	server := &fasthttp.Server{
		Handler:         l.handle,
		ExpectHandler:   l.expect,
		ErrorHandler:    refuseMalformed,
		ConnState:       track,
		ReadBufferSize:  smallHeaderBytes,
		WriteBufferSize: writeBufferBytes,
		Concurrency:     math.MaxInt32, // the listener counts connections itself

		// With streaming, this is no limit but how much of a body fasthttp takes
		// before it calls the handler. One byte is the least it allows.
		StreamRequestBody:            true,
		MaxRequestBodySize:           1,
		DisablePreParseMultipartForm: true,

		LazyRequestTime:       true,
		NoDefaultServerHeader: true,
		NoDefaultContentType:  true,
		SecureErrorLogMessage: true,
		Logger:                silent{},
	}
	switch t {
	case inOneRead:
		server.StreamRequestBody, server.MaxRequestBodySize = false, smallHeaderBytes
		server.Handler = l.handleIfWhole
		server.ExpectHandler = func(ctx *fasthttp.RequestCtx) int { handOn(ctx); return fasthttp.StatusExpectationFailed }
		server.ErrorHandler = func(ctx *fasthttp.RequestCtx, _ error) { handOn(ctx) }
	case largeHeader:
		server.ReadBufferSize = l.options.Limits.HeaderBytes
	default:
	}
	return server
}

// silent drops what fasthttp would log, since it quotes requests.
type silent struct{}

func (silent) Printf(string, ...any) {}

func track(served net.Conn, state fasthttp.ConnState) {
	if state == fasthttp.StateActive {
		own(served).enter(waitHeader)
	} else if state == fasthttp.StateIdle {
		own(served).enter(waitNextRequest)
	}
}

func (l *Listener) handleIfWhole(ctx *fasthttp.RequestCtx) {
	if own(ctx.Conn()).take(&ctx.Request) {
		l.handle(ctx)
	} else {
		handOn(ctx)
	}
}

// handOn ends the first tier. Its refusal is sent only if the next tier cannot take the request.
func handOn(ctx *fasthttp.RequestCtx) {
	own(ctx.Conn()).outgrow()
	refuse(ctx, fasthttp.StatusBadRequest, malformed)
}

func (l *Listener) handle(ctx *fasthttp.RequestCtx) {
	defer l.survivePanic(ctx)
	c := own(ctx.Conn())
	c.ctx = ctx
	if length := ctx.Request.Header.ContentLength(); length > 0 || length == chunked {
		c.enter(waitBody)
	} else {
		c.enter(waitNothing)
	}
	l.options.Handler(ctx)
	c.reply.expect(ctx)
	c.enter(waitDiscard) // fasthttp may drain a small unread body
	if l.draining.Load() {
		ctx.SetConnectionClose()
	}
}

// chunked is fasthttp's content length for a body that declares none.
const chunked = -1

func (l *Listener) expect(ctx *fasthttp.RequestCtx) int {
	if l.invite(ctx) {
		return fasthttp.StatusContinue
	}
	return ctx.Response.StatusCode()
}

// invite reports whether the client should send its body. If not, it has been answered.
func (l *Listener) invite(ctx *fasthttp.RequestCtx) bool {
	defer l.survivePanic(ctx)
	if l.options.Authenticated == nil || l.options.Authenticated(ctx) {
		return true
	}
	ctx.Request.SetBodyStream(uninvited{}, ctx.Request.Header.ContentLength())
	l.handle(ctx)
	return false
}

// uninvited is the body of a client that was not told to send it.
type uninvited struct{}

func (uninvited) Read([]byte) (int, error) {
	return 0, errors.New("the client was not asked for the body, since its login failed")
}

func (l *Listener) survivePanic(ctx *fasthttp.RequestCtx) {
	if l.logPanic(recover()) {
		refuse(ctx, fasthttp.StatusInternalServerError, `{"error":"internal_error","reason":"Internal Server Error","code":"internal_error"}`)
	}
}

func (l *Listener) logPanic(cause any) (panicked bool) {
	if cause != nil {
		l.options.Log.Error("a request panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
	}
	return cause != nil
}

const malformed = `{"error":"bad_request","reason":"Malformed HTTP request","code":"bad_request"}`

func refuseMalformed(ctx *fasthttp.RequestCtx, err error) {
	if _, tooLarge := errors.AsType[*fasthttp.ErrSmallBuffer](err); !tooLarge {
		refuse(ctx, fasthttp.StatusBadRequest, malformed)
		return
	}
	own(ctx.Conn()).outgrow()
	refuse(ctx, fasthttp.StatusRequestHeaderFieldsTooLarge, `{"error":"header_too_large","reason":"The request's line and headers are too large","code":"header_too_large"}`)
}

func refuse(ctx *fasthttp.RequestCtx, status int, body string) {
	ctx.Response.Reset()
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.SetBodyString(body)
	ctx.SetConnectionClose()
}
