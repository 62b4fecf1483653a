name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    uses: ./.github/workflows/in-debian.yml
    with:
      command: .ci/run

  # The end-to-end suite needs Linux, for its network namespaces and /proc. What is left for macOS
  # is the tests without the rig, and deliveries to the stand-in agent through real tmux.
  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy && rustup default 1.95.0
      - run: cargo clippy --locked --workspace -- -D warnings
      - run: cargo test --locked --workspace --lib --test machine --test captured
      - run: make demo
      - run: scripts/check-install.sh
