// Package usage describes what tenants have used: metered traffic, and the
// queues and partitions that count against their caps.
package usage

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Class is the class of the route on which traffic was metered.
type Class uint8

// The classes that a tenant can use.
const (
	Produce Class = iota
	Consume
	QueueAdmin
	Read
	Gated

	Classes = iota
)

var classNames = [Classes]string{"produce", "consume", "queue_admin", "read", "gated"}

// ParseClass is the inverse of [Class.String].
func ParseClass(name string) (Class, error) {
	index := slices.Index(classNames[:], name)
	if index < 0 {
		return 0, fmt.Errorf("class %q: want one of %s", name, strings.Join(classNames[:], ", "))
	}
	return Class(index), nil
}

func (c Class) String() string { return classNames[c] }

// Publishes says whether the class's messages were stored, not delivered.
// Those are the ones that a monthly quota counts.
func (c Class) Publishes() bool { return c != Consume }

// Counts is an amount of traffic. Bytes are those of bodies.
type Counts struct {
	Requests int64 `json:"requests"`
	Messages int64 `json:"messages"`
	BytesIn  int64 `json:"bytes_in"`
	BytesOut int64 `json:"bytes_out"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Requests += other.Requests
	c.Messages += other.Messages
	c.BytesIn += other.BytesIn
	c.BytesOut += other.BytesOut
}

// Row is the traffic of one tenant and class in one period.
type Row struct {
	// Tenant is the tenant's UUID, which outlasts its name.
	Tenant string
	// Start is when the period began, in Unix seconds.
	Start int64
	Class Class
	Counts
}

// Period is a length of time that usage is summed over. Periods begin in UTC.
type Period string

// The periods.
const (
	Minute Period = "minute"
	Hour   Period = "hour"
	Day    Period = "day"
	Month  Period = "month"
)

// Start gives the beginning of the period that holds a moment, both in Unix seconds.
func (p Period) Start(moment int64) int64 {
	switch p {
	case Minute:
		return moment - moment%60
	case Hour:
		return moment - moment%3600
	case Day:
		return moment - moment%86400
	case Month:
	}
	year, month, _ := time.Unix(moment, 0).UTC().Date()
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).Unix()
}

// Query selects usage and says how to sum it.
type Query struct {
	// Tenant is a UUID, or empty for all.
	Tenant string
	// Classes is empty for all.
	Classes []Class
	// The minutes that begin at From or later, and before To, are selected. A
	// zero time is no bound.
	From, To time.Time
	By       Period
}
