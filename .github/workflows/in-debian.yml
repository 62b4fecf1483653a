# Runs a command on Debian 12, from whose archive scripts/install-tools.sh builds tmux 3.7.
name: In Debian

on:
  workflow_call:
    inputs:
      command:
        type: string
        required: true

permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: rust:1.95-bookworm
      # The tests make user, network and mount namespaces, and need an init that reaps orphans.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      # The rig gives the agents a fixed PATH.
      - run: ln -s "$(command -v node)" /usr/local/bin/node
      # For installing actionlint.
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      # For installing the ntfy server.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: sh -c "$COMMAND"
        env:
          COMMAND: ${{ inputs.command }}
