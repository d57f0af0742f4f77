package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"runtime/debug"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/loader"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/valyala/fasthttp"
)

// embeddedOPA asks OPA about each request, tuned as far as its API goes: a
// prepared query, data and input already as AST, no metrics, a lazy collector.
type embeddedOPA struct {
	query  rego.PreparedEvalQuery
	keys   ast.Object
	routes []ast.Object
}

func newEmbeddedOPA() (*embeddedOPA, error) {
	debug.SetGCPercent(400)
	loaded, err := loader.NewFileLoader().All([]string{"policy"})
	if err != nil {
		return nil, err
	}
	options := []func(*rego.Rego){
		rego.Query("data.peer.allow"),
		rego.Store(inmem.NewFromObjectWithOpts(loaded.Documents, inmem.OptReturnASTValuesOnRead(true))),
	}
	for _, module := range loaded.ParsedModules() {
		options = append(options, rego.ParsedModule(module))
	}
	e := &embeddedOPA{}
	if e.query, err = rego.New(options...).PrepareForEval(context.Background()); err != nil {
		return nil, err
	}
	file, err := os.Open("keys.json")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	keys, err := ast.ValueFromReader(file)
	if err != nil {
		return nil, err
	}
	e.keys = keys.(ast.Object)
	for _, r := range peerRoutes {
		e.routes = append(e.routes, ast.MustParseTerm(fixedInput(r.route, r.effects)+"}").Value.(ast.Object))
	}
	return e, nil
}

func (e *embeddedOPA) guard(next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		if document := e.input(ctx); document != nil {
			results, err := e.query.Eval(context.Background(), rego.EvalParsedInput(document), rego.EvalMetrics(metrics.NoOp()))
			if err == nil && results.Allowed() {
				next(ctx)
				return
			}
		}
		ctx.SetStatusCode(fasthttp.StatusForbidden)
	}
}

func (e *embeddedOPA) input(ctx *fasthttp.RequestCtx) ast.Object {
	digest := sha256.Sum256(bytes.TrimPrefix(ctx.Request.Header.Peek("Authorization"), []byte("Bearer ")))
	caller := e.keys.Get(ast.StringTerm(hex.EncodeToString(digest[:])))
	for i, r := range peerRoutes {
		if caller == nil || !bytes.HasPrefix(ctx.RequestURI(), []byte(r.prefix)) {
			continue
		}
		document := ast.NewObject(ast.Item(ast.InternedTerm("client_ip"), ast.StringTerm(ctx.RemoteIP().String())))
		e.routes[i].Foreach(document.Insert)
		caller.Value.(ast.Object).Foreach(document.Insert)
		if r.action != "" {
			document.Insert(ast.InternedTerm("action"), ast.InternedTerm(r.action))
			document.Insert(ast.InternedTerm("resource"), ast.ObjectTerm(
				ast.Item(ast.InternedTerm("kind"), ast.InternedTerm("queue")),
				ast.Item(ast.InternedTerm("name"), ast.StringTerm(string(ctx.Request.Header.Peek("X-Queue")))),
				ast.Item(ast.InternedTerm("permitted"), ast.InternedTerm(true)),
			))
		}
		return document
	}
	return nil
}
