# goreleaser release --snapshot --clean
# Run it on linux/amd64, with aarch64-linux-gnu-gcc for the arm64 build. With
# ONLY_AMD64=1 it builds just linux/amd64.
version: 2
project_name: tacho

before:
  hooks: [packaging/generate]

builds:
  # Linux takes cgo, which loads the NVIDIA driver.
  - &build
    id: linux-amd64
    main: ./cmd/tacho
    targets: [linux_amd64_v1]
    env: [CGO_ENABLED=1]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
  - <<: *build
    id: linux-arm64
    targets: [linux_arm64]
    env: [CGO_ENABLED=1, CC=aarch64-linux-gnu-gcc]
    skip: '{{ isEnvSet "ONLY_AMD64" }}'
  - <<: *build
    id: others
    targets: [darwin_amd64_v1, darwin_arm64, windows_amd64_v1]
    env: [CGO_ENABLED=0]
    skip: '{{ isEnvSet "ONLY_AMD64" }}'

archives:
  - format_overrides: [{goos: windows, formats: [zip]}]
    files:
      - README.md
      - LICENSE
      - config.example.toml
      - docs
      - monitoring
      - {src: build/THIRD_PARTY_NOTICES, strip_parent: true}
      - {src: build/completions/*, dst: completions}

nfpms:
  - formats: [deb]
    description: Reverse proxy that records and reports what an inference server really does
    maintainer: The tacho authors
    license: MIT
    section: net
    dependencies: ["libc6 (>= 2.34)", passwd]
    scripts: {postinstall: packaging/postinstall, preremove: packaging/preremove}
    contents:
      - {src: packaging/tacho.service, dst: /usr/lib/systemd/system/tacho.service}
      - {src: packaging/tacho.toml, dst: /etc/tacho/tacho.toml, type: config|noreplace}
      - {src: LICENSE, dst: /usr/share/doc/tacho/copyright}
      - {src: build/THIRD_PARTY_NOTICES, dst: /usr/share/doc/tacho/THIRD_PARTY_NOTICES}
      - {src: config.example.toml, dst: /usr/share/doc/tacho/config.example.toml}
      - {src: docs, dst: /usr/share/doc/tacho/docs}
      - {src: build/completions/tacho.bash, dst: /usr/share/bash-completion/completions/tacho}
      - {src: build/completions/tacho.zsh, dst: /usr/share/zsh/vendor-completions/_tacho}
      - {src: build/completions/tacho.fish, dst: /usr/share/fish/vendor_completions.d/tacho.fish}
