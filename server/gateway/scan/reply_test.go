package scan_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/server/gateway/scan"
)

func TestStoredMessagesAreCounted(t *testing.T) {
	cycled := func(reply []byte) int { return scan.Cycled(reply, []scan.Target{{Items: 3}, {Items: 2}}) }
	const queued, duplicate = `{"status":"queued"}`, `{"status":"duplicate"}`
	for _, c := range []struct {
		count func([]byte) int
		reply string
		want  int
	}{
		{scan.Pushed, `[]`, 0},
		{scan.Pushed, `[{"status":"queued"},{"status" : "buffered"},{"status":"duplicate"},{"status":"error"},{"status":"failed"}]`, 2},
		{scan.Pushed, `[{"transaction_id":"\"status\":\"queued\"","queueName":"status","old_status":"queued","status":"failed"}]`, 0},
		{scan.Transacted, `{"results":[{"type":"ack","success":true},{"type":"push","success":true},{"type":"push","duplicate":true}],"success":true}`, 1},
		{scan.Transacted, `{"success":false,"error":"lease","results":[{"type":"push","success":true}]}`, 0},
		{scan.Transacted, `<html>`, 0},
		{cycled, `{"success":true,"push_results":[` + queued + `,` + queued + `]}`, 5},
		{cycled, `{"success":true,"push_results":[` + duplicate + `,` + queued + `]}`, 2},
		{cycled, `{"success":true,"push_results":[` + strings.Repeat(queued+`,`, 4) + duplicate + `]}`, 4},
		{cycled, `{"push_results":[` + queued + `,` + queued + `],"success":false}`, 0},
		{scan.Retried, `{"success":true,"replayedAs":` + queued + `}`, 1},
		{scan.Retried, `{"success":true,"replayedAs":` + duplicate + `}`, 0},
	} {
		if got := c.count([]byte(c.reply)); got != c.want {
			t.Errorf("%s: counted %d, want %d", c.reply, got, c.want)
		}
	}
}

var popReplies = []struct {
	reply string
	want  int
}{
	{``, 0},
	{`{"success":true,"messages":[]}`, 0},
	{`{"queue":"messages","other":[{},{}],"messages" : [ {"id":1} , {"id":2} ],"messages2":[{}]}`, 2},
	{`{"messages":[{"data":{"messages":[{},{},[]]}},{"data":"}]{ \\"},{"data":"a long \"},{\" string \\\" that goes on"}]}`, 3},
	{`{"messages":[{"id":1},{"id":2,"data":"cut sho`, 1},
}

func countInChunks(reply []byte, size int) int {
	var counter scan.PopCounter
	for chunk := range slices.Chunk(reply, size) {
		_, _ = counter.Write(chunk)
		_, _ = counter.Write(nil)
	}
	return counter.Messages()
}

func TestDeliveredMessagesAreCountedHoweverTheReplyIsCut(t *testing.T) {
	for _, c := range popReplies {
		for size := 1; size <= len(c.reply)+1; size++ {
			if got := countInChunks([]byte(c.reply), size); got != c.want {
				t.Errorf("%s in chunks of %d: counted %d, want %d", c.reply, size, got, c.want)
			}
		}
	}
}

func visible(queue []byte) bool { return !bytes.HasPrefix(queue, []byte("secret")) }

// A case that wants nothing is refused.
var lists = []struct {
	filter      func(dst, reply []byte, keep func([]byte) bool) ([]byte, error)
	reply, want string
}{
	{scan.FilterQueues, `{"queues":[]}`, `{"queues":[]}`},
	{scan.FilterQueues, `{"queues":[{"name":"secret"}]}`, `{"queues":[]}`},
	{
		scan.FilterQueues,
		"{\"queues\": [{\"name\": \"a\", \"n\": 1.0}, {\"name\": \"b\"}], \"pagination\": {\"limit\": 100, \"offset\": 0}, \"kvRows\": 3}\n",
		"{\"queues\": [{\"name\": \"a\", \"n\": 1.0}, {\"name\": \"b\"}], \"pagination\": {\"limit\": 100, \"offset\": 0}, \"kvRows\": 3}\n",
	},
	{
		scan.FilterQueues,
		`{"queues":[{"name":"secret1"},{"name":"a"},{"name":"\u0073ecret2"},{"x":{"name":"secret"},"name":"b"},{"name":"secret3"}]}`,
		`{"queues":[{"name":"a"},{"x":{"name":"secret"},"name":"b"}]}`,
	},
	{
		scan.FilterQueues,
		`{"busiest":"secret","total":20,"queues":[{"name":"secret"},{"name":"a"}],"pagination":{"next":"secret","count":2,"limit":5}}`,
		`{"total":1,"queues":[{"name":"a"}],"pagination":{"count":1,"limit":5}}`,
	},
	{scan.FilterQueues, `{"rows":[{"name":"secret"}]}`, ``},
	{scan.FilterQueues, `[{"name":"secret"}]`, ``},
	{scan.FilterQueues, `{"queues":["secret"]}`, ``},
	{scan.FilterQueues, `{"queues":[{"queue":"secret"}]}`, ``},
	{scan.FilterQueues, `{"queues":[{"name":"secret","name":"a"}]}`, ``},
	{scan.FilterQueues, `{"queues":[],"limit":"secret"}`, ``},
	{scan.FilterQueues, `{"pagination":{"queues":[]}}`, ``},
	{scan.FilterQueues, `{"queues":[{"name":"a"},{"name":"sec`, ``},
	{
		scan.FilterGroups,
		`[{"name":"g","topics":["secret"],"queueName":"secret"},{"name":"secret","topics":["a"],"queueName":"a"},{"topics":["a","secret"],"queueName":"a"}]`,
		`[{"name":"secret","topics":["a"],"queueName":"a"}]`,
	},
	{scan.FilterGroups, `[{"name":"g","queueName":null}]`, ``},
	{scan.FilterGroups, `{"groups":[]}`, ``},
}

func TestListsLoseHiddenRowsOrAreRefused(t *testing.T) {
	for _, c := range lists {
		got, err := c.filter([]byte("before "), []byte(c.reply), visible)
		if string(got) != "before "+c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s:\ngot %s, error %v\nwant %s", c.reply, got, err, c.want)
		}
	}
}
