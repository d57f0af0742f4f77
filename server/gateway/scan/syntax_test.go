package scan_test

import (
	"strings"
	"testing"

	"github.com/mqgate/mqgate/server/gateway/scan"
)

// A string is read by bytes, words or vectors, depending on how far it has gone
// on, so each kind of content is tried at every place up to and past the longest.
func TestStringsAreCheckedAtEveryOffset(t *testing.T) {
	var request scan.Request
	for _, piece := range []string{
		`"`, `\"`, `\\`, `\\"`, `\\\"`, `\n`, `\x`, `\`, `\u00e9`, `\u00g9`, `\u00"`, `\ud800`, "\\\n",
		"\x00", "\n", "\x1f", "\x7f", "é", "é\x1f", "📦", "\x80", "\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf0\x9f\x93", "\xf4\x90\x80\x80",
	} {
		for before := range 140 {
			for _, after := range []int{0, 70} {
				text := `"` + strings.Repeat("a", before) + piece + strings.Repeat("z", after) + `"`
				agree(t, &request, push, []byte(withPayload(text)))
				agree(t, &request, push, []byte(withPayload(`{`+text+`:`+text+`}`)))
				agree(t, &request, configure, []byte(`{"queue":`+text+`}`))
			}
		}
	}
}

func TestNumbersAreCheckedAtEveryLength(t *testing.T) {
	var request scan.Request
	for digits := range 20 {
		for next := range 256 {
			number := "12345678909876543210"[:digits] + string([]byte{byte(next)})
			for _, start := range []string{"", "0", "-", "-0", "1.", "1e", "1.5E-"} {
				agree(t, &request, push, []byte(withPayload(`[`+start+number+`,1]`)))
			}
		}
	}
}
