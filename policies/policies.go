// Package policies holds the shipped policy: an OPA bundle with the Casbin
// model and default grants beside it.
package policies

import "embed"

// Files is the policy folder as `mqgate init` writes it.
//
//go:embed *.rego README.md model.conf grants.csv routes schemas .regal/config.yaml
var Files embed.FS

// InputSchema is the JSON Schema that policies are type-checked against.
//
//go:embed schemas/input.json
var InputSchema []byte

// Model is the Casbin model that gives grants their meaning.
//
//go:embed model.conf
var Model string
