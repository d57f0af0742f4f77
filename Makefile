# `make run` and `make test` need only Go. The other targets install the tools
# they use into .tools.

export PATH := $(CURDIR)/.tools/bin:$(PATH)

# A cache shared between checkouts returns findings under another checkout's
# paths, which the exclusions do not match.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/golangci-cache

FUZZTIME ?= 10s

# Go optimises mqgate by this profile. A build without it shares nothing with
# one that has it, so the demo uses it too, and no test does.
PROFILE = cmd/mqgate/default.pgo
test test-race test-real lint fuzz: export GOFLAGS += -pgo=off

# The packages whose goroutines share state.
RACE_PACKAGES = ./engine ./engine/audit ./engine/internal/... ./server/... ./adapters/... ./e2e/serving/...

# The packages that have tests with the tag `real`.
REAL_PACKAGES = $(shell grep -rlE --include='*_test.go' '^//go:build (.* )?real\b' . | xargs -n1 dirname | sort -u)

.PHONY: build run test test-race test-real lint fuzz bench profile

build:
	CGO_ENABLED=0 go build -trimpath -o bin/mqgate ./cmd/mqgate

run: build
	CGO_ENABLED=0 go build -trimpath -pgo=$(PROFILE) -o bin/demo ./internal/demo
	@exec bin/demo

test:
	go test -p 4 -shuffle=on ./...

test-race:
	go test -race -short -shuffle=on $(RACE_PACKAGES)
	go test -race -run ManyTenants ./e2e/gateway

test-real:
	.ci/install chromium promtool rabbitmq nginx postgresql valkey traefik caddy opa-client goreleaser syft helm
	go test -tags real -timeout 15m $(REAL_PACKAGES)

lint:
	.ci/install golangci-lint regal
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); \
		test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet -tags real ./...
	.tools/bin/golangci-lint run ./...
	.tools/bin/regal lint policies

fuzz:
	@grep -rE --include='*_test.go' -o '^func Fuzz\w+' . | sed 's/:func / /' | while read -r file target; do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")" || exit 1; \
	done

bench:
	.ci/install nginx opa jq rabbitmq postgresql valkey
	go run ./bench $(SUITES)

profile:
	.ci/install opa
	dir=$$(mktemp -d) && trap 'rm -r "$$dir"' EXIT && \
		CGO_ENABLED=0 go build -trimpath -pgo=off -o "$$dir/mqgate" ./cmd/mqgate && \
		go run ./bench proxy batch decisions --rounds 3 --binary "$$dir/mqgate" --profiles "$$dir" && \
		go tool pprof -proto -output $(PROFILE) "$$dir"/*.pprof
