version: "2"
run:
  build-tags: [release]
linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - forcetypeassert
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Closing what was only read, or is being given up, has nothing to report.
        - (io.Closer).Close
        - (net.Conn).Close
        - (io.ReadCloser).Close
        - (io.ReadWriteCloser).Close
        - (*database/sql.Rows).Close
        - (*tacho/store.DB).Close
        - (*tacho/store.Set).Close
        - (*tacho/store/postgres.Store).Close
        - (*tacho/cmd/internal/databases.Reader).Close
        - (tacho/cmd/tacho.openSet).Close
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocyclo:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # A test's own plumbing shows its failures through the assertions that follow.
      - path: _test\.go
        linters: [errcheck, forcetypeassert]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tacho]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
