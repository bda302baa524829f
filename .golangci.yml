version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - godox
    - intrange
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling] # Close, Flush, Fprintf and the like
    rules:
      - path-except: ^(schedule|sharding|internal/state|internal/inspect|internal/pipeline)/
        text: pure package
        linters: [forbidigo]
      - path: ^(cmd|examples|bench|integration)/|_test\.go$
        linters: [forbidigo]

  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.Exit|log\.(Fatal|Panic).*)$
          msg: a library returns an error and leaves its host running
        - pattern: ^(fmt\.Print.*|print|println)$
          msg: a library writes to the logger it was given
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$
          msg: a pure package takes the time as a parameter

    nolintlint:
      require-explanation: true
      require-specific: true

    staticcheck:
      # Errors about a field start with its capitalised name (ST1005); revive checks comments.
      checks: [all, -ST1005, -ST1000, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008]

    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,*testing.B,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unexported-return
        - name: unreachable-code
        - name: var-declaration
        - name: waitgroup-by-value

    # The import table of docs/architecture.md. A name that ends in $ is matched whole and any other
    # as a prefix; the longer of an allow and a deny wins.
    depguard:
      rules:
        util:
          list-mode: lax
          files: ["${config-path}/internal/util/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
          deny: &upward
            - pkg: github.com/shardcron/shardcron
              desc: imports point down the table in docs/architecture.md
        schedule:
          list-mode: lax
          files: ["${config-path}/schedule/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
          deny: *upward
        job:
          list-mode: lax
          files: ["${config-path}/job/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        status:
          list-mode: lax
          files: ["${config-path}/sharding/status/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        state:
          list-mode: lax
          files: ["${config-path}/internal/state/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        handlers:
          list-mode: lax
          files: ["${config-path}/executor/handlers/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        jobsfile:
          list-mode: lax
          files: ["${config-path}/executor/jobsfile/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/executor/handlers$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        executor:
          list-mode: lax
          files: ["${config-path}/executor/*.go", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        sharding:
          list-mode: lax
          files: ["${config-path}/sharding/*.go", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        inspect:
          list-mode: lax
          files: ["${config-path}/internal/inspect/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding/status$
          deny: *upward
        pipeline:
          list-mode: lax
          files: ["${config-path}/internal/pipeline/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/inspect$
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/job$
          deny: *upward
        registry:
          list-mode: lax
          files: ["${config-path}/registry/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/inspect$
            - github.com/shardcron/shardcron/internal/pipeline$
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding$
            - github.com/shardcron/shardcron/sharding/status$
          deny: *upward
        election:
          list-mode: lax
          files: ["${config-path}/election/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/registry$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding$
            - github.com/shardcron/shardcron/sharding/status$
          deny: *upward
        admin:
          list-mode: lax
          files: ["${config-path}/internal/admin/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/inspect$
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/registry$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding/status$
          deny: *upward
        node:
          list-mode: lax
          files: ["${config-path}/internal/node/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/election$
            - github.com/shardcron/shardcron/executor$
            - github.com/shardcron/shardcron/internal/state$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/registry$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding$
          deny: *upward
        root:
          list-mode: lax
          files: ["${config-path}/*.go", "!$test"]
          allow:
            - github.com/shardcron/shardcron/executor/handlers$
            - github.com/shardcron/shardcron/internal/admin$
            - github.com/shardcron/shardcron/internal/clientstore$
            - github.com/shardcron/shardcron/internal/node$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/registry$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding$
            - github.com/shardcron/shardcron/sharding/status$
          deny: *upward
        shardcrontest:
          list-mode: lax
          files: ["${config-path}/shardcrontest/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron$
            - github.com/shardcron/shardcron/internal/inprocess
            - github.com/shardcron/shardcron/internal/node$
            - github.com/shardcron/shardcron/job$
          deny: *upward
        history:
          list-mode: lax
          files: ["${config-path}/history/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
          deny: *upward
        embedded:
          list-mode: lax
          files: ["${config-path}/embedded/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/util/
          deny: *upward
        alert:
          list-mode: lax
          files: ["${config-path}/telemetry/alert/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron$
            - github.com/shardcron/shardcron/internal/clientstore$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/registry$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding/status$
          deny: *upward
        optional:
          list-mode: lax
          files: ["${config-path}/{console/**,telemetry/*.go}", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/taskjson$
            - github.com/shardcron/shardcron$
            - github.com/shardcron/shardcron/history$
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding/status$
          deny: *upward
        cli:
          list-mode: lax
          files: ["${config-path}/{cmd,internal/cli}/**", "!$test"]
          allow:
            - github.com/shardcron/shardcron/internal/taskjson$
            - github.com/shardcron/shardcron$
            - github.com/shardcron/shardcron/console$
            - github.com/shardcron/shardcron/embedded$
            - github.com/shardcron/shardcron/executor/jobsfile$
            - github.com/shardcron/shardcron/history$
            - github.com/shardcron/shardcron/internal/cli
            - github.com/shardcron/shardcron/internal/util/
            - github.com/shardcron/shardcron/job$
            - github.com/shardcron/shardcron/registry$
            - github.com/shardcron/shardcron/schedule$
            - github.com/shardcron/shardcron/sharding/status$
            - github.com/shardcron/shardcron/telemetry$
            - github.com/shardcron/shardcron/telemetry/alert$
          deny: *upward

        pure:
          list-mode: lax
          files: ["${config-path}/{schedule,sharding,internal/state,internal/inspect}/**", "!$test"]
          deny:
            - { pkg: crypto/rand, desc: &pure a pure package does no I/O and starts no goroutine }
            - { pkg: context, desc: *pure }
            - { pkg: database/, desc: *pure }
            - { pkg: io, desc: *pure }
            - { pkg: log, desc: *pure }
            - { pkg: net, desc: *pure }
            - { pkg: os, desc: *pure }
            - { pkg: syscall, desc: *pure }

        etcd-client:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${config-path}/config.go" # names the client's type
            - "!${config-path}/registry/**"
            - "!${config-path}/internal/inprocess/**" # implements the client for tests
            - "!${config-path}/embedded/**"
            - "!${config-path}/integration/**"
            - "!${config-path}/bench/**"
          deny:
            - pkg: go.etcd.io/
              desc: only registry/ calls etcd
        etcd-server:
          list-mode: lax
          files:
            - $all
            - "!${config-path}/embedded/**"
            - "!${config-path}/integration/**"
            - "!${config-path}/bench/**"
          deny:
            - pkg: go.etcd.io/etcd/server/
              desc: only embedded/ and the tests in integration/ link the etcd server
        core-tests:
          list-mode: lax
          files:
            - "${config-path}/*_test.go"
            - "${config-path}/{election,executor,job,registry,schedule,shardcrontest,sharding,internal/admin,internal/inspect,internal/node,internal/state,internal/util}/**_test.go"
          deny:
            - pkg: github.com/shardcron/shardcron/embedded
              desc: a test that needs etcd goes in integration/, to keep the server out of users' go.sum
