package decisions

import (
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// secondOpinion decodes with another parser. The fields that are passed over may repeat a name.
func secondOpinion(t *testing.T, body []byte, into any) {
	if err := json.Unmarshal(body, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		t.Fatalf("%q was accepted, but: %v", body, err)
	}
}

func FuzzOPAInput(f *testing.F) {
	f.Add([]byte(`{"input":{"principal":{"kind":"user","name":"b\u006fb","tags":["a"]},"vhost":"/","action":"read",
		"resource":{"kind":"queue","name":"q"},"route":{"method":"GET"},"effects":["ack"],"tenant":null}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var r reader
		var got question
		if r.Start(body); r.request(&got, nil) != nil {
			return
		}
		type named struct {
			Name string `json:"name"`
		}
		var want struct {
			Input struct {
				Principal named  `json:"principal"`
				Resource  named  `json:"resource"`
				Vhost     string `json:"vhost"`
				Action    string `json:"action"`
			} `json:"input"`
		}
		secondOpinion(t, body, &want)
		if in := want.Input; in.Principal.Name != got.principal.name || in.Resource.Name != got.object.name || in.Vhost != got.vhost || in.Action != string(got.action) {
			t.Fatalf("%q: got %+v, want %+v", body, got, in)
		}
	})
}

func FuzzEvaluations(f *testing.F) {
	f.Add([]byte(`{"subject":{"type":"user","id":"bob","properties":{"a":[1]}},"options":{},
		"evaluations":[{"resource":{"type":"queue","id":"\ud83d\ude00"},"context":null},{}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		r := reader{lenient: true}
		var got evaluations
		if r.Start(body); r.evaluations(&got, true) != nil {
			return
		}
		type entity struct {
			ID string `json:"id"`
		}
		var want struct {
			Subject entity `json:"subject"`
			Items   []struct {
				Resource entity `json:"resource"`
			} `json:"evaluations"`
		}
		secondOpinion(t, body, &want)
		same := want.Subject.ID == got.defaults.principal.name && len(want.Items) == len(got.items)
		for i := 0; same && i < len(got.items); i++ {
			same = want.Items[i].Resource.ID == got.items[i].object.name
		}
		if !same {
			t.Fatalf("%q: got %+v, want %+v", body, got, want)
		}
	})
}
