package server

import (
	"net"
	"net/netip"
	"testing"

	"github.com/valyala/fasthttp"
)

func TestClientAddress(t *testing.T) {
	trusted := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	for _, test := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"192.0.2.1", []string{"198.51.100.7"}, "192.0.2.1"},
		{"::ffff:192.0.2.1", nil, "192.0.2.1"},
		{"10.0.0.1", nil, "10.0.0.1"},
		{"10.0.0.1", []string{"203.0.113.9, 198.51.100.7, 10.0.0.2"}, "198.51.100.7"},
		{"10.0.0.1", []string{"203.0.113.9", "198.51.100.7:4711", "10.0.0.2"}, "198.51.100.7"},
		{"10.0.0.1", []string{"[2001:db8::1]:443"}, "2001:db8::1"},
		{"10.0.0.1", []string{"10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
		{"10.0.0.1", []string{"198.51.100.7, unknown"}, "invalid IP"},
	} {
		var request fasthttp.Request
		for _, value := range test.forwarded {
			request.Header.Add("x-forwarded-for", value)
		}
		var ctx fasthttp.RequestCtx
		ctx.Init(&request, &net.TCPAddr{IP: net.ParseIP(test.peer)}, nil)
		if got := clientAddress(&ctx, trusted).String(); got != test.want {
			t.Errorf("%s forwarding %q: got %s, want %s", test.peer, test.forwarded, got, test.want)
		}
	}
}
