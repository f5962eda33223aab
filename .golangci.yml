version: "2"

run:
  allow-parallel-runners: true
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gci, gofmt]
  settings:
    gci:
      custom-order: true
      sections: [standard, default, prefix(caudal)]

linters:
  default: standard # errcheck, ineffassign, staticcheck, unused
  disable: [govet] # .ci/run calls go vet itself
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - godox
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - wastedassign
  exclusions:
    rules:
      # The linter does not see that a generic type's methods serve a generic interface.
      - path: internal/cluster/table\.go$
        linters: [unused]
      # Product code says what it does with a failed Close, since that can be a lost write.
      - path: _test\.go$
        linters: [errcheck]
        text: \.Close` is not checked
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: atomic
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: identical-branches
        - name: indent-error-flow
        - name: modifies-value-receiver
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unconditional-recursion
        - name: unreachable-code
        - name: var-naming
        - name: waitgroup-by-value
    depguard:
      # Imports point down this list. Each rule names the layers that may import a package, so a new package can import
      # nothing until it has been given its place. Tests and benchmarks stand above every layer.
      rules:
        cli:
          files: [&tests "!$test", &tools "!${config-path}/{cmd,test,bench}/**", "!**/internal/cli/**"]
          deny: [{ pkg: caudal/internal/cli, desc: &down imports point down the layers }]
        caudal:
          files: [*tests, *tools, "!**/internal/cli/**"]
          deny: [{ pkg: caudal$, desc: *down }]
        node:
          files: [*tests, *tools, &root "!${config-path}/*.go", "!**/internal/{cli,node}/**"]
          deny: [{ pkg: caudal/internal/node, desc: *down }]
        certs:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,certs}/**"]
          deny: [{ pkg: caudal/internal/certs, desc: *down }]
        endpoint:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint}/**"]
          deny: [{ pkg: caudal/internal/endpoint, desc: *down }]
        service:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service}/**"]
          deny: [{ pkg: caudal/internal/service, desc: *down }]
        broker:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker}/**"]
          deny: [{ pkg: caudal/internal/broker, desc: *down }]
        audit:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,audit}/**"]
          deny: [{ pkg: caudal/internal/audit, desc: *down }]
        quota:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,quota}/**"]
          deny: [{ pkg: caudal/internal/quota, desc: *down }]
        access:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,access}/**"]
          deny: [{ pkg: caudal/internal/access, desc: *down }]
        coordinator:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,access,coordinator}/**"]
          deny: [{ pkg: caudal/internal/coordinator, desc: *down }]
        peer:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,audit,access,coordinator,peer}/**"]
          deny: [{ pkg: caudal/internal/peer, desc: *down }]
        cluster:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,audit,quota,access,coordinator,peer,cluster}/**"]
          deny: [{ pkg: caudal/internal/cluster, desc: *down }]
        partition:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,audit,access,coordinator,peer,cluster,partition}/**"]
          deny: [{ pkg: caudal/internal/partition, desc: *down }]
        replica:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,audit,access,coordinator,peer,cluster,partition,replica}/**"]
          deny: [{ pkg: caudal/internal/replica, desc: *down }]
        storage:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,audit,access,coordinator,peer,cluster,partition,replica,certs,storage}/**"]
          deny: [{ pkg: caudal/internal/storage, desc: *down }]
        event:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,event}/**"]
          deny: [{ pkg: caudal/internal/event, desc: *down }]
        record:
          files: [*tests, *tools, *root, "!**/internal/{cli,node,endpoint,service,broker,audit,access,coordinator,peer,cluster,partition,replica,certs,storage,event,record}/**"]
          deny: [{ pkg: caudal/internal/record, desc: *down }]
