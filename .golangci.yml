version: "2"

run:
  build-tags: [pmix, ofi, ucx, verbs, cuda, dlopen, profiling]

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - nilerr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocritic:
      disabled-checks: [dupSubExpr] # it trips on the code that cgo writes
    misspell:
      ignore-rules: [cancelled, scoll] # MPI's spelling, and a framework of Open MPI
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling] # Close, Remove and printing

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/covey-mpi/covey]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
