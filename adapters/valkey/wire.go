package valkey

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/mqgate/mqgate/domain/usage"
)

// A report is one string and so is its answer, since an argument for each
// number would cost both sides more than the counting does.

func appendNumbers(to []byte, numbers ...float64) []byte {
	for _, number := range numbers {
		to = binary.LittleEndian.AppendUint64(to, math.Float64bits(number))
	}
	return to
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func encode(report usage.Report) []byte {
	const usualTenant = 37 + 18*8
	text := appendNumbers(make([]byte, 0, 4*8+usualTenant*len(report.Tenants)),
		float64(report.Sequence), float64(report.Answered), float64(report.Epoch), float64(report.Parked))
	for i := range report.Tenants {
		s := &report.Tenants[i]
		text = append(append(text, s.Tenant...), 0)
		for _, b := range [...]*usage.BucketSpending{&s.Requests, &s.Messages} {
			text = appendNumbers(text, b.PerSecond, b.Burst, b.Spent, b.Refilled, b.Left)
		}
		m := &s.Month
		text = appendNumbers(text, float64(m.End), float64(m.Published), flag(m.Late),
			float64(m.Before), float64(m.Base), float64(m.Epoch), float64(m.Stored), float64(s.Parked))
	}
	return text
}

func decode(answer []byte, tenants int) (usage.Standing, error) {
	const header, entry = 7 * 8, 5 * 8
	if len(answer) != header+entry*tenants {
		return usage.Standing{}, fmt.Errorf("an answer for %d tenants has %d bytes", tenants, len(answer))
	}
	next := func() float64 {
		number := math.Float64frombits(binary.LittleEndian.Uint64(answer))
		answer = answer[8:]
		return number
	}
	standing := usage.Standing{
		Nodes: int64(next()), Rank: int64(next()), Stranger: next() != 0, ParkedElsewhere: int64(next()),
		Epoch: int64(next()), Counted: int64(next()), CountedIn: int64(next()),
		Tenants: make([]usage.Balance, tenants),
	}
	for i := range standing.Tenants {
		standing.Tenants[i] = usage.Balance{
			Requests: next(), Messages: next(), Published: int64(next()), Base: int64(next()), ParkedElsewhere: int64(next()),
		}
	}
	return standing, nil
}
