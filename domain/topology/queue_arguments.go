package topology

import (
	"fmt"
	"math"
	"regexp"
	"slices"
)

// QueueArgument is what RabbitMQ knows about one argument of queues.
type QueueArgument struct {
	// Types are the queue types that take it, or nil for all.
	Types []QueueType
	// Compared is whether a second declaration must give the same value.
	Compared bool
	// Check returns RabbitMQ's word for what is wrong with a value, or "".
	Check func(Value) string
}

// KnownQueueArgument describes an argument, unless it has no effect in RabbitMQ.
func KnownQueueArgument(name string) (QueueArgument, bool) {
	argument, known := queueArguments[name]
	return argument, known
}

// DeadLetterRoutingKey is valid only beside [DeadLetterExchange].
const DeadLetterRoutingKey = "x-dead-letter-routing-key"

// QueueModeArgument has had no effect since RabbitMQ 3.12.
const QueueModeArgument = "x-queue-mode"

const tenYearsOfMilliseconds = 315_360_000_000

var (
	classicOnly = []QueueType{Classic}
	quorumOnly  = []QueueType{Quorum}
	streamOnly  = []QueueType{Stream}
	notStream   = []QueueType{Classic, Quorum}
	maxAge      = regexp.MustCompile(`^"[0-9]+[YMDhms]"$`)
)

var queueArguments = map[string]QueueArgument{
	"x-message-ttl":                   {notStream, true, between(0, tenYearsOfMilliseconds, "value_too_large")},
	"x-expires":                       {notStream, true, between(1, tenYearsOfMilliseconds, "value_too_large")},
	"x-max-length":                    {notStream, true, atLeast(0)},
	"x-max-length-bytes":              {nil, true, atLeast(0)},
	"x-max-priority":                  {classicOnly, true, between(0, 255, "max_value_exceeded")},
	"x-overflow":                      {notStream, true, oneOf("invalid_overflow", "drop-head", "reject-publish", "reject-publish-dlx")},
	DeadLetterExchange:                {notStream, true, typed("longstr")},
	DeadLetterRoutingKey:              {notStream, true, typed("longstr")},
	"x-single-active-consumer":        {notStream, true, typed("bool")},
	QueueTypeArgument:                 {nil, false, supported("type", `"classic"`, `"quorum"`, `"stream"`)},
	QueueModeArgument:                 {classicOnly, false, supported("mode", `"default"`, `"lazy"`)},
	"x-queue-version":                 {classicOnly, true, supported("version", "1", "2")},
	"x-queue-leader-locator":          {nil, true, oneOf("invalid_queue_locator_arg", "client-local", "balanced", "random", "least-leaders")},
	"x-queue-master-locator":          {nil, false, anything},
	"x-consumer-timeout":              {nil, false, anything},
	"x-dead-letter-strategy":          {quorumOnly, true, oneOf("invalid_dlx_strategy", "at-most-once", "at-least-once")},
	"x-quorum-initial-group-size":     {quorumOnly, true, atLeast(1)},
	"x-quorum-target-group-size":      {quorumOnly, false, anything},
	"x-delivery-limit":                {quorumOnly, false, anything},
	"x-max-in-memory-length":          {quorumOnly, true, atLeast(0)},
	"x-max-in-memory-bytes":           {quorumOnly, true, atLeast(0)},
	"x-max-age":                       {streamOnly, true, age},
	"x-stream-max-segment-size-bytes": {streamOnly, true, atLeast(0)},
	"x-stream-filter-size-bytes":      {streamOnly, true, atLeast(0)},
	"x-initial-cluster-size":          {streamOnly, true, atLeast(1)},
}

func anything(Value) string { return "" }

func atLeast(least int64) func(Value) string { return between(least, math.MaxInt64, "value_too_large") }

func between(least, most int64, tooLarge string) func(Value) string {
	return func(value Value) string {
		switch n, fits := value.Integer(); {
		case value.Type() != "long":
			return fmt.Sprintf(`"expected integer, got %s"`, value.Type())
		case n < 0:
			return fmt.Sprintf("{value_negative,%s}", value)
		case n < least:
			return "{value_zero,0}"
		case n > most || !fits:
			return fmt.Sprintf("{%s,%s}", tooLarge, value)
		}
		return ""
	}
}

func typed(want string) func(Value) string {
	return func(value Value) string {
		if value.Type() != want {
			return fmt.Sprintf("{unacceptable_type,%s}", value.Type())
		}
		return ""
	}
}

func oneOf(otherwise string, words ...string) func(Value) string {
	return func(value Value) string {
		if word, isText := value.Text(); isText && !slices.Contains(words, word) {
			return otherwise
		}
		return typed("longstr")(value)
	}
}

func supported(what string, values ...Value) func(Value) string {
	return func(value Value) string {
		if value.Type() == values[0].Type() && !slices.Contains(values, value) {
			return fmt.Sprintf(`"unsupported queue %s '%s'"`, what, value.Plain())
		}
		return typed(values[0].Type())(value)
	}
}

func age(value Value) string {
	if value.Type() == "longstr" && !maxAge.MatchString(string(value)) {
		return "invalid_max_age"
	}
	return typed("longstr")(value)
}
