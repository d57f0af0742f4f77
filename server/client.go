package server

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// clientAddress returns the peer or, behind trusted proxies, the last address
// that one of them saw.
func clientAddress(ctx *fasthttp.RequestCtx, trusted []netip.Prefix) netip.Addr {
	peer, ok := ctx.RemoteAddr().(*net.TCPAddr)
	if !ok {
		return netip.Addr{}
	}
	address := plain(peer.AddrPort().Addr())
	if !isTrusted(address, trusted) {
		return address
	}
	return forwardedAddress(ctx, trusted, address)
}

// ForwardedAddress is the client of a proxy that has proven itself by a login,
// or the zero address if it names none.
func (c *Call) ForwardedAddress() netip.Addr {
	return forwardedAddress(c.HTTP, c.pipeline.options.TrustedProxies, netip.Addr{})
}

func forwardedAddress(ctx *fasthttp.RequestCtx, trusted []netip.Prefix, otherwise netip.Addr) netip.Addr {
	address := otherwise
	for _, header := range slices.Backward(ctx.Request.Header.PeekAll(fasthttp.HeaderXForwardedFor)) {
		for hops := Borrow(header); hops != ""; {
			comma := strings.LastIndexByte(hops, ',')
			// What cannot be read is no address: the proxy's own would pass rules that the client's may not.
			if address = ParseAddress(hops[comma+1:]); !isTrusted(address, trusted) {
				return address
			}
			hops = hops[:max(comma, 0)]
		}
	}
	return address
}

// ParseAddress reads an address, with or without a port. It returns the zero
// address for anything else.
func ParseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddr(text); err == nil {
		return plain(address)
	}
	withPort, _ := netip.ParseAddrPort(text)
	return plain(withPort.Addr())
}

// plain gives an address the one spelling that a rule's CIDR will match.
func plain(address netip.Addr) netip.Addr { return address.Unmap().WithZone("") }

func isTrusted(address netip.Addr, trusted []netip.Prefix) bool {
	return slices.ContainsFunc(trusted, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// traceparent returns the request's W3C trace context if it is well formed, so
// that nothing else gets into a record under that name.
func traceparent(ctx *fasthttp.RequestCtx) string {
	const form = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx"
	value := Borrow(ctx.Request.Header.PeekCanonical(traceparentHeader))
	if len(value) != len(form) {
		return ""
	}
	for i, c := range []byte(value) {
		hex := '0' <= c && c <= '9' || 'a' <= c && c <= 'f'
		if form[i] == 'x' && !hex || form[i] == '-' && c != '-' {
			return ""
		}
	}
	return value
}

var traceparentHeader = []byte("Traceparent")
