package main

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"net"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/mqgate/mqgate/bench/internal/rig"
	"github.com/mqgate/mqgate/engine/input"
)

// peerCommand runs one of the peers that are written in Go, in the current folder.
type peerCommand struct {
	Kind     string `arg:"" enum:"proxy,embedded-opa"`
	Listen   string `arg:""`
	Upstream string `arg:""`
}

func (s *session) startPeer(kind string, upstream *broker, files map[string]string) (*contender, error) {
	dir, err := s.rig.Folder(kind, files)
	if err != nil {
		return nil, err
	}
	address := rig.FreeAddress()
	process, err := s.rig.Start(rig.ServerCore, dir, address, s.rig.Self, "peer", kind, address, upstream.address)
	return &contender{name: kind, address: address, processes: []*rig.Process{process}}, err
}

func (c *peerCommand) Run() error {
	client := &fasthttp.HostClient{Addr: c.Upstream, MaxConns: 1 << 16, NoDefaultUserAgentHeader: true, DisablePathNormalizing: true}
	handler := func(ctx *fasthttp.RequestCtx) {
		if err := client.Do(&ctx.Request, &ctx.Response); err != nil {
			ctx.Error(err.Error(), fasthttp.StatusBadGateway)
		}
	}
	if c.Kind == "embedded-opa" {
		decider, err := newEmbeddedOPA()
		if err != nil {
			return err
		}
		handler = decider.guard(handler)
	}
	socket, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	return (&fasthttp.Server{Handler: handler, NoDefaultServerHeader: true}).Serve(socket)
}

//go:embed peer.rego
var peerRego string

// peerKey is what a peer knows of a key.
type peerKey struct {
	Principal input.Principal `json:"principal"`
	Tenant    input.Tenant    `json:"tenant"`
}

func (k *key) forPeers() peerKey {
	return peerKey{
		input.Principal{Kind: "key", Name: k.name, Tags: []string{}, Scopes: []string{"produce", "consume"}, Groups: []string{}, Vhosts: []string{}},
		input.Tenant{Name: k.tenant.name, Plan: "pro", Features: []string{"streams", "traces"}, Status: "active"},
	}
}

// peerFiles has the same Rego as mqgate gets, with the grants, in policy/, and the keys in keys.json.
func (w *world) peerFiles(p policy) (map[string]string, error) {
	policy, err := w.policyFiles(p)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"policy/peer.rego": peerRego}
	for name, text := range policy {
		if strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego") {
			files["policy/"+name] = text
		}
	}
	grants, keys := map[string][]grant{}, map[string]peerKey{}
	for _, k := range w.keys {
		keys[fmt.Sprintf("%x", sha256.Sum256([]byte(k.secret)))] = k.forPeers()
		if k.grants != nil {
			grants[k.name] = k.grants
		}
	}
	files["policy/grants/data.json"], files["keys.json"] = asJSON(grants), asJSON(keys)
	return files, nil
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// peerRoutes are the three routes of the load, as the policy's input has them.
var peerRoutes = []struct {
	prefix  string
	route   input.Route
	effects input.Effects
	action  string
}{
	{"/api/v1/push", input.Route{Class: "produce", Method: "POST", Pattern: "/api/v1/push"}, input.Publish, "write"},
	{"/api/v1/pop/queue/", input.Route{Class: "consume", Method: "GET", Pattern: "/api/v1/pop/queue/{queue}"}, 0, "read"},
	{"/api/v1/ack", input.Route{Class: "consume", Method: "POST", Pattern: "/api/v1/ack"}, 0, ""},
}
