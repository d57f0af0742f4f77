package testrabbit

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/mqgate/mqgate/domain/topology"
)

// Call sends a request to the broker's own management API, as its administrator.
// Any reply but a success is an error.
func (b *Broker) Call(method, target, body string) (reply []byte, err error) {
	request, err := http.NewRequest(method, b.ManagementURL()+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(Username, Password)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // The broker may not be there for the next.
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if reply, err = io.ReadAll(response.Body); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s %s", method, target, response.Status, reply)
	}
	return reply, err
}

// Empty leaves the broker as it started: with an empty vhost "/", and its one
// user. That vhost is cleared and not made anew, which would lose amq.rabbitmq.log.
func (b *Broker) Empty() error {
	for _, list := range []struct {
		target string
		stays  func(name string) bool
	}{
		{"/api/vhosts", func(name string) bool { return name == "/" }},
		{"/api/users", func(name string) bool { return name == Username }},
		{"/api/queues/%2F", func(string) bool { return false }},
		{"/api/exchanges/%2F", topology.Reserved},
	} {
		reply, err := b.Call(http.MethodGet, list.target+"?disable_stats=true", "")
		var rows []struct{ Name string }
		if err == nil {
			err = json.Unmarshal(reply, &rows)
		}
		for _, row := range rows {
			if err == nil && !list.stays(row.Name) {
				_, err = b.Call(http.MethodDelete, list.target+"/"+url.PathEscape(row.Name), "")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
