# goreleaser release --snapshot --clean builds the archives into dist/ and publishes nothing.
version: 2
project_name: onceward

builds:
  - main: ./cmd/onceward
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/onceward/onceward/internal/version.release={{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    # The manual, and all that it links to. No pattern descends by itself, since that
    # would take in the node_modules of an example that has been run.
    files:
      - "LICENSE"
      - "*.md"
      - "docs/*.md"
      - "docs/zh-CN/*.md"
      - "docs/img/*.*"
      - "deploy/*.*"
      - "bench/README.md"
      - "examples/README.md"
      - "examples/*/*.go"
      - "examples/frameworks/go.*"
      - "examples/gallery/*.mjs"
      - "examples/gallery/onceward.toml"
      - "examples/gallery/package.json"
      - "examples/gallery/public/*.*"
      - "examples/receivers/*/?eceiver.*"
      - "examples/receivers/node/package*.json"
      - "*/doc.go"
      - "*/*/doc.go"
      - "internal/app/*/doc.go"
      - "idem/internal/exchange/impersonal.go"
      - "internal/app/admin/openapi.yaml"
      - "internal/app/alerts/alerts.go"
      - "store/internal/merge/merge.go"
      - "upload/uploadhttp/example_test.go"

checksum:
  name_template: checksums.txt

changelog:
  disable: true
