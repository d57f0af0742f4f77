package server

import (
	"net/http"
	"net/url"

	"github.com/valyala/fasthttp"
)

// CrossSite reports whether a browser sent a request for a page of another
// site, and so with a remembered login on a stranger's behalf. host is the one
// that the browser asked for.
func CrossSite(header *fasthttp.RequestHeader, host []byte) bool {
	var protection http.CrossOriginProtection
	return protection.Check(&http.Request{
		Method: http.MethodPost,
		Host:   string(host),
		URL:    &url.URL{},
		Header: http.Header{
			"Origin":         {string(header.Peek("Origin"))},
			"Sec-Fetch-Site": {string(header.Peek("Sec-Fetch-Site"))},
		},
	}) != nil
}
