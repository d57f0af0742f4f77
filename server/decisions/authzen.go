package decisions

import (
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
	"github.com/mqgate/mqgate/server/admin"
)

// Evaluation is AuthZEN's endpoint for one question.
func Evaluation(call *server.Call) admin.Endpoint { return newEvaluator(call, false) }

// Evaluations is AuthZEN's endpoint for a batch.
func Evaluations(call *server.Call) admin.Endpoint { return newEvaluator(call, true) }

type evaluator struct {
	asker
	takesBatch bool
	request    evaluations
}

func newEvaluator(call *server.Call, takesBatch bool) *evaluator {
	e := &evaluator{takesBatch: takesBatch}
	e.open(call)
	e.reader.lenient = true // as the specification demands
	return e
}

func (e *evaluator) Describe() (err error) {
	mediaType, _, _ := strings.Cut(server.Borrow(e.call.HTTP.Request.Header.ContentType()), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return invalid("the Content-Type must be application/json")
	}
	limit := maxQuestionBytes
	if e.takesBatch {
		limit = maxBatchBytes
	}
	if err := e.readBody(limit); err != nil {
		return err
	}
	if err := e.reader.evaluations(&e.request, e.takesBatch); err != nil || len(e.request.items) > 0 {
		return err
	}
	e.call.Errand = &e.errand
	e.question, err = e.request.defaults.complete(&evaluation{})
	return err
}

func (e *evaluator) Serve() {
	if len(e.request.items) == 0 {
		e.writeDecision()
	} else if !e.writeBatch() {
		e.WriteError(fasthttp.StatusServiceUnavailable, engine.Unavailable, haltedReason)
		return
	}
	echoRequestID(e.call.HTTP)
	e.send(fasthttp.StatusOK)
}

func (e *evaluator) writeBatch() (finished bool) {
	e.write(`{"evaluations":[`)
	for i := range e.request.items {
		if i > 0 {
			e.write(",")
		}
		allowed, halted := e.writeItem(&e.request.items[i])
		if halted {
			return false
		}
		if semantic := e.request.semantic; allowed && semantic == permitOnFirstPermit || !allowed && semantic == denyOnFirstDeny {
			break
		}
	}
	e.write("]}")
	return true
}

func (e *evaluator) writeItem(item *evaluation) (allowed, halted bool) {
	var err error
	if e.question, err = item.complete(&e.request.defaults); err == nil {
		halted, err = e.judgeItem()
	}
	if err != nil {
		e.write(`{"decision":false,"context":{"error":{"status":400,"message":`)
		e.quote(messageOf(err))
		e.write("}}}")
		return false, false
	}
	e.writeDecision()
	return e.errand.Ruling.Allow, halted
}

func (e *evaluator) writeDecision() {
	ruling, separator := &e.errand.Ruling, ""
	if ruling.Allow {
		e.write(`{"decision":true,"context":{`)
	} else {
		e.write(`{"decision":false,"context":{"refusal":`)
		e.quote(ruling.Refusal)
		separator = ","
	}
	if !ruling.ID.IsZero() {
		e.write(separator)
		e.write(`"decision_id":"`)
		e.reply = append(ruling.ID.AppendTo(e.reply), '"')
	}
	e.write("}}")
}

// WriteError sends the bare message that the specification asks for.
func (e *evaluator) WriteError(status int, _, reason string) {
	echoRequestID(e.call.HTTP)
	e.call.HTTP.SetStatusCode(status)
	e.call.HTTP.SetContentType("text/plain; charset=utf-8")
	e.call.HTTP.SetBodyString(reason)
}

func echoRequestID(ctx *fasthttp.RequestCtx) {
	const header = "X-Request-ID"
	if id := ctx.Request.Header.Peek(header); len(id) > 0 {
		ctx.Response.Header.SetBytesV(header, id)
	}
}

func (e *evaluator) Done() {
	e.request = evaluations{}
	e.asker.Done()
}

// Configuration is the endpoint of AuthZEN's metadata. A client checks that the
// document names the very URL that it was fetched from.
func Configuration(listensWithTLS bool) admin.NewEndpoint {
	return admin.Func(func(call *server.Call) {
		header, base := &call.HTTP.Request.Header, "http://"
		if listensWithTLS || string(header.Peek(fasthttp.HeaderXForwardedProto)) == "https" {
			base = "https://"
		}
		base += string(header.Host())

		a := asker{call: call}
		a.write(`{"policy_decision_point":`)
		a.quote(base)
		a.write(`,"access_evaluation_endpoint":`)
		a.quote(base + "/access/v1/evaluation")
		a.write(`,"access_evaluations_endpoint":`)
		a.quote(base + "/access/v1/evaluations")
		a.write("}")
		echoRequestID(call.HTTP)
		a.send(fasthttp.StatusOK)
	})
}
