package audit

import (
	"strconv"
	"time"
)

// The keys of a line, in the order in which they stand. A quote inside a JSON
// string is escaped, so a search for one of these cannot hit a user's text.
const (
	keyID          = `{"id":"`
	keyTime        = `,"time":"`
	keyType        = `,"type":`
	keyLimit       = `,"limit":`
	keyAllow       = `,"allow":`
	keyRefusal     = `,"refusal":`
	keyReasons     = `,"reasons":`
	keyLines       = `,"lines":`
	keyRevision    = `,"revision":`
	keyDirectory   = `,"directory":`
	keyOperator    = `,"operator_enabled":`
	keySurface     = `,"surface":`
	keyClass       = `,"class":`
	keyPattern     = `,"pattern":`
	keyFeature     = `,"feature":`
	keyRouteMethod = `,"route_method":`
	keyMethod      = `,"method":`
	keyPrincipal   = `,"principal":`
	keyTags        = `,"tags":`
	keyScopes      = `,"scopes":`
	keyGroups      = `,"groups":`
	keyVhosts      = `,"vhosts":`
	keyScoped      = `,"scoped":`
	keyTenant      = `,"tenant":`
	keyPlan        = `,"plan":`
	keyFeatures    = `,"features":`
	keyStatus      = `,"status":`
	keyPath        = `,"path":`
	keyVhost       = `,"vhost":`
	keyRoutingKey  = `,"routing_key":`
	keyEffects     = `,"effects":`
	keyObjects     = `,"objects":`
	keyLists       = `,"lists":`
	keyClientIP    = `,"client_ip":`
	keyTraceparent = `,"traceparent":`
	keyEnforcer    = `,"enforcer":`
	keyClaimed     = `,"claimed":`
	keySignature   = `,"signature":"`
	keyChain       = `,"chain":"`

	// Of an object.
	keyAction    = `,"action":`
	keyKind      = `,"kind":`
	keyName      = `,"name":`
	keyEvery     = `,"every":`
	keyPermitted = `,"permitted":`
	keyRefused   = `,"refused":`

	// Of a list.
	keyOf     = `{"of":`
	keyShown  = `,"shown":`
	keyHidden = `,"hidden":`
	keyNames  = `,"names":`
)

const (
	secondLayout = "2006-01-02T15:04:05"
	timeLayout   = secondLayout + ".000Z"
)

// clock writes times, remembering the text of the last second.
type clock struct {
	second int64
	text   []byte
}

func (c *clock) appendTime(b []byte, t time.Time) []byte {
	if second := t.Unix(); second != c.second || c.text == nil {
		c.second, c.text = second, t.UTC().AppendFormat(append(c.text[:0], keyTime...), secondLayout)
	}
	ms := t.Nanosecond() / 1e6
	return append(append(b, c.text...), '.', digit(ms/100), digit(ms/10), digit(ms), 'Z', '"')
}

func digit(n int) byte { return "0123456789"[n%10] }

// appendEntry appends the fields between a decision's time and its chain tag.
// The limit and the verdict come first, where a reader sees them without a search.
func appendEntry(b []byte, e *Entry) []byte {
	b = appendText(b, keyLimit, e.Limit)
	b = append(b, e.Verdict.fields...)
	b = append(b, e.Basis.fields...)
	b = append(b, e.Route.fields...)
	if method := e.Route.Value.Method; method != e.Method {
		b = appendString(append(b, keyRouteMethod...), method)
	}
	b = appendText(b, keyMethod, e.Method)
	b = append(b, e.Caller.fields...)
	b = appendString(append(b, keyPath...), e.Path)
	b = appendText(b, keyVhost, e.Vhost)
	b = appendText(b, keyRoutingKey, e.RoutingKey)
	b = appendTexts(b, keyEffects, e.Effects.Names())
	b = appendObjects(b, e.Objects)
	b = appendLists(b, e.Lists)
	if e.ClientIP.Zone() != "" {
		b = appendText(b, keyClientIP, e.ClientIP.String())
	} else if e.ClientIP.IsValid() {
		b = append(e.ClientIP.AppendTo(append(b, keyClientIP+`"`...)), '"')
	}
	b = appendText(b, keyTraceparent, e.Traceparent)
	b = appendText(b, keyEnforcer, e.Enforcer)
	return appendText(b, keyClaimed, e.Claimed)
}

func appendObjects(b []byte, objects []Object) []byte {
	if len(objects) == 0 {
		return b
	}
	b = append(b, keyObjects+"["...)
	for i := range objects {
		o, start := &objects[i], len(b)
		b = appendText(b, keyAction, string(o.Action))
		b = appendText(b, keyKind, string(o.Kind))
		b = appendText(b, keyName, o.Name)
		b = appendText(b, keyVhost, o.Vhost)
		b = appendText(b, keyRoutingKey, o.RoutingKey)
		b = appendFlag(b, keyEvery, o.Every)
		b = appendFlag(b, keyPermitted, o.Permitted)
		b = appendFlag(b, keyRefused, o.Refused)
		if len(b) == start {
			b = append(b, ',')
		}
		b[start] = '{' // in place of the first field's comma
		b = append(b, "},"...)
	}
	return endArray(b)
}

func appendLists(b []byte, lists []List) []byte {
	if len(lists) == 0 {
		return b
	}
	b = append(b, keyLists+"["...)
	for _, list := range lists {
		b = appendString(append(b, keyOf...), list.Of)
		b = strconv.AppendInt(append(b, keyShown...), int64(list.Shown), 10)
		b = strconv.AppendInt(append(b, keyHidden...), int64(list.Hidden), 10)
		b = append(appendText(b, keyNames, list.Names), "},"...)
	}
	return endArray(b)
}

func appendText(b []byte, key, value string) []byte {
	if value == "" {
		return b
	}
	return appendString(append(b, key...), value)
}

func appendFlag(b []byte, key string, value bool) []byte {
	if !value {
		return b
	}
	return append(append(b, key...), "true"...)
}

func appendTexts(b []byte, key string, values []string) []byte {
	if len(values) == 0 {
		return b
	}
	return appendArray(append(b, key...), values)
}

func appendArray(b []byte, values []string) []byte {
	if len(values) == 0 {
		return append(b, "[]"...)
	}
	b = append(b, '[')
	for _, value := range values {
		b = append(appendString(b, value), ',')
	}
	return endArray(b)
}

// endArray replaces the comma after the last element.
func endArray(b []byte) []byte {
	b[len(b)-1] = ']'
	return b
}
