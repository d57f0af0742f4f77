package gateway

import (
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mqgate/mqgate/engine"
	"github.com/mqgate/mqgate/server"
)

func badRequest(message string) error {
	return &engine.Rejection{Refusal: server.BadRequest, Message: message}
}

// parameter is one pair of a query.
type parameter struct {
	given bool
	value string // decoded
	// The pair is query[from:to].
	from, to int
}

// findParameter reads a query as the broker does: names and values are decoded
// once, and "+" is a space.
func findParameter(query, name string) (found parameter, err error) {
	if !escaped(query) && !strings.Contains(query, name) {
		return found, nil
	}
	for from := 0; from < len(query); {
		pair, _, _ := strings.Cut(query[from:], "&")
		key, value, _ := strings.Cut(pair, "=")
		if key, err := unescape(key); err == nil && key == name {
			if found.given {
				return found, badRequest("the parameter " + name + " is repeated")
			}
			if value, err = unescape(value); err != nil || !utf8.ValidString(value) {
				return found, badRequest("the parameter " + name + " is badly escaped")
			}
			found = parameter{given: true, value: value, from: from, to: from + len(pair)}
		}
		from += len(pair) + 1
	}
	return found, nil
}

// unescape spares the usual parameter the decoder's slower look at each byte.
func unescape(text string) (string, error) {
	if escaped(text) {
		return url.QueryUnescape(text)
	}
	return text, nil
}

func escaped(text string) bool {
	return strings.IndexByte(text, '%') >= 0 || strings.IndexByte(text, '+') >= 0
}

// DescribeQuery adds to a question the objects that its route takes from the
// raw query. The error is an [engine.Rejection].
func DescribeQuery(q *engine.Question, query string) error {
	for _, rule := range q.Route.Objects {
		if rule.From != engine.FromQuery {
			continue
		}
		switch filter, err := findParameter(query, rule.Param); {
		case err != nil:
			return err
		case filter.given && filter.value == "":
			return badRequest("the parameter " + rule.Param + " is empty")
		case filter.given || !q.Route.Takes(engine.FromRows):
			q.Objects = append(q.Objects, engine.Object{Action: rule.Action, Kind: rule.Kind, Name: filter.value, Every: !filter.given})
		}
	}
	return nil
}

// brokersWait is how long the broker parks a pop that gives no timeout.
const brokersWait = 30 * time.Second

// poll is what a pop's query says about waiting.
type poll struct {
	parks bool
	// acks is set for one that parks with autoAck.
	acks bool
	wait time.Duration
	// lowered is set if the broker must be told to wait less than it would.
	lowered bool
	timeout parameter
}

func readPoll(query string, longest time.Duration) (p poll, err error) {
	wait, err := findParameter(query, "wait")
	if err != nil {
		return p, err
	}
	if p.timeout, err = findParameter(query, "timeout"); err != nil || !wait.given || wait.value == "false" {
		return p, err
	}
	if wait.value != "true" {
		return p, badRequest("the parameter wait must be true or false")
	}

	asked := brokersWait
	if p.timeout.given {
		// Out of range, ParseUint gives the largest number, which is then lowered.
		milliseconds, _ := strconv.ParseUint(p.timeout.value, 10, 40)
		if p.timeout.value == "" || strings.Trim(p.timeout.value, "0123456789") != "" {
			return p, badRequest("the parameter timeout must be a number of milliseconds")
		}
		asked = time.Duration(milliseconds) * time.Millisecond
	}
	p.parks, p.wait, p.lowered = true, min(asked, longest), asked > longest
	p.acks = mayAutoAck(query)
	return p, nil
}

func mayAutoAck(query string) bool {
	autoAck, doubt := findParameter(query, "autoAck")
	return doubt != nil || autoAck.given && autoAck.value != "false"
}

// appendLowered appends the query with the poll's own wait as its timeout.
func (p poll) appendLowered(b []byte, query string) []byte {
	before, after := query[:p.timeout.from], query[p.timeout.to:]
	if !p.timeout.given {
		b, after = append(append(b, query...), '&'), ""
	}
	b = append(append(b, before...), "timeout="...)
	return append(strconv.AppendInt(b, p.wait.Milliseconds(), 10), after...)
}
