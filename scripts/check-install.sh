#!/usr/bin/env bash
# Installs the archive of `cargo package`, and has that binary deliver a message from outside the
# checkout. With `git`, it installs the last commit from a local URL instead.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
work=$(mktemp -d /tmp/ackmux-install-XXXXXX)

apart() {
    env -i HOME="$work" ACKMUX_HOME="$work/home" PATH="$work/bin:$PATH" LANG=C.UTF-8 "$@"
}

clean_up() {
    apart ackmux daemon stop >/dev/null 2>&1 || true
    apart tmux -S "$work/tmux" kill-server 2>/dev/null || true
    rm -rf "$work"
}
trap clean_up EXIT

cd "$root"
# Unoptimised, and beside the tests' own build, so that little is compiled twice.
install=(cargo install --quiet --locked --debug --root "$work" --target-dir "$target")
if [ "${1:-}" = git ]; then
    "${install[@]}" --git "file://$root" ackmux
else
    cargo package --quiet --locked --no-verify --allow-dirty --package ackmux --target-dir "$work"
    tar -xzf "$work"/package/ackmux-*.crate -C "$work"
    "${install[@]}" --path "$work"/ackmux-*/
fi

cd "$work"
ln -s "$target/debug/stand-in-agent" claude
apart tmux -S tmux -f /dev/null new-session -d -s api "$work/claude"
until apart tmux -S tmux capture-pane -p | grep -q 'for shortcuts'; do sleep 0.1; done
apart "$work/bin/ackmux" -S "$work/tmux" send api 'it is installed' --reply --timeout 60s |
    grep -x 'heard: it is installed'
