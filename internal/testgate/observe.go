package testgate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Metrics returns the text of a scrape, which is itself a recorded request.
func (g *Gate) Metrics() string {
	g.t.Helper()
	return g.Admin.Basic(AdminName, AdminPassword).Get("/metrics").Expect(http.StatusOK).Body
}

// Metric sums the series of that name which have all the labels, each given as
// it is printed: `outcome="deny"`.
func (g *Gate) Metric(name string, labels ...string) (sum float64) {
	g.t.Helper()
	for line := range strings.Lines(g.Metrics()) {
		named := strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")
		if named && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			sum += Must(strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64))(g.t)
		}
	}
	return sum
}

// Record is a line of the audit log, with the fields that most tests want.
type Record struct {
	ID, Type, Revision           string
	Surface, Class, Method, Path string
	Principal, Tenant, Vhost     string
	Allow                        bool
	Refusal, Limit               string
	Reasons, Lines               []string
	Objects                      []struct{ Action, Kind, Name string }
	ClientIP                     string `json:"client_ip"`
	Traceparent, Claimed         string
	// JSON is the whole line.
	JSON string `json:"-"`
}

// Records reads the audit log under the default data_dir, oldest first.
func (g *Gate) Records() (records []Record) {
	g.t.Helper()
	segments := Must(filepath.Glob(g.Path("data/audit/*.ndjson*")))(g.t)
	for i, path := range segments {
		segments[i] = path[:strings.LastIndex(path, ".ndjson")] + ".ndjson"
	}
	for _, path := range slices.Compact(segments) {
		// A closed segment may be compressed at any moment.
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			content, err = zstd.DecodeTo(nil, Must(os.ReadFile(path+".zst"))(g.t))
		}
		Check(g.t, err)
		for line := range bytes.Lines(content[:bytes.LastIndexByte(content, '\n')+1]) {
			record := Record{JSON: string(line)}
			Check(g.t, json.Unmarshal(line, &record))
			records = append(records, record)
		}
	}
	return records
}

// Record returns the record that a reply's X-Decision-Id names.
func (g *Gate) Record(reply *Reply) Record {
	g.t.Helper()
	id, records := reply.Header.Get("X-Decision-Id"), g.Records()
	i := slices.IndexFunc(records, func(record Record) bool { return record.ID == id })
	if i < 0 {
		g.t.Fatalf("%s: the audit log has no record %q", reply.request, id)
	}
	return records[i]
}
