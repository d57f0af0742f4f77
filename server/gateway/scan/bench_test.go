package scan_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/mqgate/mqgate/server/gateway/scan"
)

const sampleID = "0198f2a4-7c1e-7b3a-9d55-3f0e8a526d1c"

// prose is a payload of about 1 KiB that is mostly one string.
func prose(random *rand.Rand) string {
	words := strings.Fields(`the parcel left our depot on Monday and should reach you within two days`)
	var text strings.Builder
	for text.Len() < 970 {
		if text.WriteString(words[random.IntN(len(words))] + " "); random.IntN(40) == 0 {
			text.WriteString(`\n`)
		}
	}
	return fmt.Sprintf(`{"to":"user%d@example.com","body":"%s"}`, random.IntN(1e6), &text)
}

// order is a payload of about 1 KiB in some eighty small fields.
func order(random *rand.Rand) string {
	var lines []string
	for range 9 {
		lines = append(lines, fmt.Sprintf(
			`{"sku":"SKU-%d","name":"%s","quantity":%d,"price":%d.%02d,"gift":%t,"tags":["a","sale"]}`,
			random.IntN(1e6), "Stainless steel bottle"[:6+random.IntN(16)],
			random.IntN(20), random.IntN(500), random.IntN(100), random.IntN(2) == 0))
	}
	return fmt.Sprintf(`{"id":"%s","createdAt":"2026-07-01T10:00:00Z","customer":{"id":%d,"country":"DE","note":null},"lines":[%s]}`,
		sampleID, random.IntN(1e9), strings.Join(lines, ","))
}

// record is a payload of about 1 KiB in twenty short fields and a text.
func record(random *rand.Rand) string {
	var fields strings.Builder
	for i := range 10 {
		fmt.Fprintf(&fields, `"count%d":%d,"comment%[1]d":%[3]q,`, i, random.IntN(1e6), sampleID[:4+random.IntN(10)])
	}
	return `{` + fields.String() + `"text":"` + strings.Repeat("and so on ", 68+random.IntN(4)) + `\n"}`
}

// sentences makes payloads of one string of about 1 KiB, from words as they are written in JSON.
func sentences(words string) func(*rand.Rand) string {
	return func(random *rand.Rand) string {
		var text strings.Builder
		for list := strings.Fields(words); text.Len() < 1000; {
			text.WriteString(list[random.IntN(len(list))] + " ")
		}
		return `"` + text.String() + `"`
	}
}

func quotedOrder(random *rand.Rand) string { return strconv.Quote(order(random)) }

func indentedOrder(random *rand.Rand) string {
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(order(random)), "", "  ")
	return indented.String()
}

func readings(random *rand.Rand) string {
	return repeated(100, func(int) string { return strconv.FormatFloat(random.NormFloat64()*100, 'f', 6, 64) })
}

func repeated(count int, element func(i int) string) string {
	elements := make([]string, count)
	for i := range elements {
		elements[i] = element(i)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func pushOf(count int, payload func(*rand.Rand) string) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	return []byte(`{"items":` + repeated(count, func(int) string {
		return `{"queue":"mail","partition":"eu","payload":` + payload(random) + `}`
	}) + `}`)
}

func pushToQueues(count int) []byte {
	return []byte(`{"items":` + repeated(count, func(i int) string {
		return fmt.Sprintf(`{"queue":"q%d","payload":1}`, i)
	}) + `}`)
}

func BenchmarkPush(b *testing.B) {
	for _, c := range []struct {
		name string
		body []byte
	}{
		{"one item", pushOf(1, func(*rand.Rand) string { return `{"to":7,"subject":"hello"}` })},
		{"100 tiny", pushOf(100, func(*rand.Rand) string { return `{"to":7,"subject":"hello"}` })},
		{"100 long strings", pushOf(100, prose)},
		{"100 of small fields", pushOf(100, order)},
		{"100 records", pushOf(100, record)},
		{"100 indented", pushOf(100, indentedOrder)},
		{"100 of numbers", pushOf(100, readings)},
		{"100 of quoted JSON", pushOf(100, quotedOrder)},
		{"100 not in ASCII", pushOf(100, sentences(`посылка уже в пути 包裹 已发货 größer 📦`))},
		{"100 escaped", pushOf(100, sentences(`\u5305\u88f9 \u5df2\u53d1\u8d27 gr\u00f6\u00dfer \ud83d\udce6`))},
		{"1000 queues", pushToQueues(1000)},
		{"10000 queues", pushToQueues(10000)},
	} {
		b.Run(c.name, func(b *testing.B) {
			var request scan.Request
			b.SetBytes(int64(len(c.body)))
			b.ReportAllocs()
			for b.Loop() {
				if err := request.Push(c.body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReply(b *testing.B) {
	pushed := func(count int) string {
		return repeated(count, func(i int) string {
			return fmt.Sprintf(`{"index":%d,"message_id":%q,"transaction_id":%[2]q,"queueName":"mail","status":"queued"}`, i, sampleID)
		})
	}
	popped := fmt.Sprintf(`{"success":true,"queue":"mail","partition":"eu","partitionId":%[1]q,"leaseId":%[1]q,"consumerGroup":"g",`+
		`"messages":[{"id":%[1]q,"transactionId":%[1]q,"traceId":null,"data":{"to":7},"producerSub":null,"createdAt":"2026-07-01T10:00:00Z",`+
		`"partitionId":%[1]q,"partition":"eu","leaseId":%[1]q,"consumerGroup":"g"}],"partitionsClaimed":1}`, sampleID)
	for _, c := range []struct {
		name, reply string
		count       func([]byte) int
		want        int
	}{
		{"push of one", pushed(1), scan.Pushed, 1},
		{"push of 100", pushed(100), scan.Pushed, 100},
		{"pop of one", popped, countWhole, 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			reply := []byte(c.reply)
			b.SetBytes(int64(len(reply)))
			b.ReportAllocs()
			for b.Loop() {
				if got := c.count(reply); got != c.want {
					b.Fatalf("counted %d, want %d", got, c.want)
				}
			}
		})
	}
}
