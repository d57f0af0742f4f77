package decisions

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
)

// asker is what the endpoints share: one errand, for one question at a time.
type asker struct {
	call     *server.Call
	errand   engine.Errand
	reader   reader
	question question
	reply    []byte
}

func (a *asker) open(call *server.Call) { a.call, a.errand.Asker = call, posing{a} }

// posing is the asker's part in judging the errand.
type posing struct{ *asker }

func (p posing) Ask() error    { return p.question.pose(&p.errand.Question, p.call.State, p.call.Time) }
func (posing) Describe() error { return nil }
func (posing) Admit() error    { return nil }

func (a *asker) readBody(limit int) error {
	if len(a.call.HTTP.Request.Header.ContentEncoding()) > 0 {
		return invalid("send the body without a Content-Encoding")
	}
	body, err := a.call.Body(limit)
	a.reader.Start(body)
	return err
}

// batchPatience bounds the deciding of a whole batch, however slow a rule is for each item.
const batchPatience = 10 * time.Second

// judgeItem judges the question as one of a batch. It fails if the question is
// invalid, and reports whether the batch cannot go on.
func (a *asker) judgeItem() (halted bool, err error) {
	a.errand.Reset()
	err = a.call.RunErrand(&a.errand)
	return a.errand.Ruling.Unrecorded != nil || time.Since(a.call.Time) > batchPatience, err
}

const haltedReason = "the batch cannot be decided and recorded now"

func (a *asker) write(text string) { a.reply = append(a.reply, text...) }

func (a *asker) quote(text string) {
	a.reply, _ = jsontext.AppendQuote(a.reply, text) // It replaces what is not UTF-8.
}

func (a *asker) send(status int) {
	response := &a.call.HTTP.Response
	response.SetStatusCode(status)
	response.Header.SetContentType("application/json")
	response.SetBody(a.reply)
}

func (a *asker) Done() {
	a.errand.Reset()
	a.reader.Start(nil)
	if a.question, a.reply = (question{}), a.reply[:0]; cap(a.reply) > maxQuestionBytes {
		a.reply = nil
	}
}

// messageOf is what the client is told of an invalid question.
func messageOf(err error) string {
	if rejection, ok := errors.AsType[*engine.Rejection](err); ok {
		return rejection.Message
	}
	return err.Error()
}
