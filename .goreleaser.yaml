version: 2
project_name: mqgate

builds:
  - main: ./cmd/mqgate
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - LICENSE
      - docs/*.md
      - deploy/**/*
      - { src: cmd/mqgate/completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Authorization gateway for message brokers
    maintainer: The mqgate authors
    license: Apache-2.0
    section: net
    dependencies: [systemd]
    recommends: [ca-certificates]
    scripts:
      postinstall: packaging/postinstall
      preremove: packaging/preremove
    contents:
      - { src: packaging/mqgate.toml, dst: /etc/mqgate/mqgate.toml, type: config|noreplace, file_info: { mode: 0640 } }
      - { src: packaging/mqgate.service, dst: /usr/lib/systemd/system/mqgate.service, file_info: &public { mode: 0644 } }
      - { src: packaging/sysusers.conf, dst: /usr/lib/sysusers.d/mqgate.conf, file_info: *public }
      - { src: packaging/tmpfiles.conf, dst: /usr/lib/tmpfiles.d/mqgate.conf, file_info: *public }
      - { src: cmd/mqgate/completions/mqgate.bash, dst: /usr/share/bash-completion/completions/mqgate, file_info: *public }
      - { src: cmd/mqgate/completions/mqgate.fish, dst: /usr/share/fish/vendor_completions.d/mqgate.fish, file_info: *public }
      - { src: cmd/mqgate/completions/mqgate.zsh, dst: /usr/share/zsh/vendor-completions/_mqgate, packager: deb, file_info: *public }
      - { src: cmd/mqgate/completions/mqgate.zsh, dst: /usr/share/zsh/site-functions/_mqgate, packager: rpm, file_info: *public }
      - { src: LICENSE, dst: /usr/share/doc/mqgate/copyright, file_info: *public }
      - { src: docs/*.md, dst: /usr/share/doc/mqgate/, file_info: *public }

sboms:
  - artifacts: binary
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]
    args: [$artifact, --output, spdx-json=$document]

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  github: { owner: mqgate, name: mqgate }
  draft: true
