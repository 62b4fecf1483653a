# Builds the packages, delivers a message with each, and keeps them as the run's artifacts.
# It publishes nothing.
name: Packages

on:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - .github/workflows/packages.yml
      - pyproject.toml
      - scripts/dist.sh
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.platform }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: x86_64-linux, runner: ubuntu-24.04 }
          - { platform: aarch64-linux, runner: ubuntu-24.04-arm }
          - { platform: x86_64-macos, runner: macos-15-intel }
          - { platform: aarch64-macos, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - run: make dist
      - run: make check-dist
      - uses: actions/upload-artifact@v4
        with:
          name: ackmux-${{ matrix.platform }}
          path: dist/
          if-no-files-found: error
