#!/usr/bin/env bash
# Has rustc check the workspace for macOS on Arm, from any system. Nothing is linked or run.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly TARGET=aarch64-apple-darwin

# scripts/install-tools.sh puts a second compiler here if the usual one lacks the target.
[ ! -d .tools/rust-macos ] || PATH=$PWD/.tools/rust-macos/bin:$PATH

# A check needs no object files, so the C code of SQLite and ring is left out. That saves minutes,
# and the need for a C compiler that knows macOS.
export LIBSQLITE3_SYS_USE_PKG_CONFIG=1
config=()
for library in $(cargo metadata --locked --format-version 1 --filter-platform "$TARGET" |
    jq -r '.packages[] | select(.name == "ring") | .links'); do
    config+=(--config "target.$TARGET.$library.rustc-link-lib=[]")
done

# Cargo.toml optimises these crates for the tests. Here they serve only libproc's build script.
for crate in aho-corasick regex-automata regex-syntax; do
    config+=(--config "profile.dev.package.$crate.opt-level=0")
done

cargo check --locked --workspace --target "$TARGET" "${config[@]}"
