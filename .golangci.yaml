version: "2"

run:
  build-tags: [real]
  relative-path-mode: cfg

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gosec
    - makezero
    - nilerr
    - nilnesserr
    - nolintlint
    - promlinter
    - reassign
    - rowserrcheck
    - sqlclosecheck
    - wastedassign
  settings:
    depguard:
      # The arrows between the layers. Tests may cross them to use real parts.
      rules:
        domain:
          list-mode: lax
          files: ["${config-path}/domain/**", "!$test"]
          allow:
            - github.com/mqgate/mqgate/domain
            - github.com/mqgate/mqgate/internal/prefetch
          deny:
            - pkg: github.com/mqgate/mqgate
              desc: domain imports only domain
        policies:
          list-mode: lax
          files: ["${config-path}/policies/**", "!$test"]
          allow:
            - github.com/mqgate/mqgate/domain
            - github.com/mqgate/mqgate/policies
          deny:
            - pkg: github.com/mqgate/mqgate
              desc: policies imports only domain
        engine:
          list-mode: lax
          files: ["${config-path}/engine/**", "!$test"]
          allow:
            - github.com/mqgate/mqgate/domain
            - github.com/mqgate/mqgate/policies
            - github.com/mqgate/mqgate/engine
            - github.com/mqgate/mqgate/internal/prefetch
            - github.com/mqgate/mqgate/internal/sha
            - github.com/mqgate/mqgate/internal/yield
          deny:
            - pkg: github.com/mqgate/mqgate
              desc: engine imports only domain and policies
            - pkg: github.com/valyala/fasthttp
              desc: engine knows no HTTP
        server:
          list-mode: lax
          files: ["${config-path}/server/**", "!$test"]
          allow:
            - github.com/mqgate/mqgate/domain
            - github.com/mqgate/mqgate/policies
            - github.com/mqgate/mqgate/engine
            - github.com/mqgate/mqgate/server
            - github.com/mqgate/mqgate/internal/prefetch
            - github.com/mqgate/mqgate/internal/sha
            - github.com/mqgate/mqgate/internal/yield
            - github.com/mqgate/mqgate/internal/socket
          deny:
            - pkg: github.com/mqgate/mqgate
              desc: server declares the interfaces it needs, and imports no adapter
        adapters:
          list-mode: lax
          files: ["${config-path}/adapters/**", "!$test"]
          allow:
            - github.com/mqgate/mqgate/domain
            - github.com/mqgate/mqgate/adapters
            - github.com/mqgate/mqgate/internal/prefetch
            - github.com/mqgate/mqgate/internal/socket
          deny:
            - pkg: github.com/mqgate/mqgate
              desc: adapters import only domain and each other
        evaluators:
          list-mode: lax
          files: ["${config-path}/domain/**", "${config-path}/server/**", "${config-path}/adapters/**", "!$test"]
          deny:
            - pkg: github.com/open-policy-agent/opa
              desc: only engine and policies decide
            - pkg: github.com/casbin/casbin
              desc: only engine and policies decide
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # flags every conversion of a length
        - G304 # reading the files that an operator names is the program's job
        - G703 # the same, by taint analysis
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: ["SA*", "S1*"]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests hold made-up secrets, run programs and use seeded random numbers.
      - path: (_test\.go$|^internal/testgate/|^bench/)
        linters: [gosec]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
