# Builds the release archives of a tag: goreleaser release --clean
version: 2
project_name: shardcron

builds:
  - main: ./cmd/shardcron
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # "shardcron version" prints what the go command stamps from the tag.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, docs/*]

checksum:
  name_template: checksums.txt

release:
  draft: true
