#!/usr/bin/env bash
# Installs ackmux outside the checkout, and has that program deliver a message to the stand-in agent,
# which must be built already. The argument says what is installed:
#   crate (the default)  the archive of `cargo package`
#   git                  the last commit, from a local URL
#   archive              the archive in dist/
#   pipx, uv             the wheel in dist/, with that installer
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
work=$(mktemp -d /tmp/ackmux-install-XXXXXX)

die() {
    echo "error: $*" >&2
    exit 1
}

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
python=$root/.tools/dist/bin/python
case ${1:-crate} in
crate)
    cargo package --quiet --locked --no-verify --allow-dirty --package ackmux --target-dir "$work"
    # The archive's files all have one old date, so without -m cargo would reuse an earlier build.
    tar -xzmf "$work"/package/ackmux-*.crate -C "$work"
    "${install[@]}" --path "$work"/ackmux-*/
    ;;
git)
    "${install[@]}" --git "file://$root" ackmux
    ;;
archive)
    tar -xzf dist/ackmux-*.tar.gz -C "$work" --strip-components 1
    for file in man/man1/ackmux.1 bash-completion/completions/ackmux doc/ackmux/LICENSE; do
        [ -s "$work/share/$file" ] || die "the archive has no share/$file"
    done
    ;;
pipx)
    PIPX_HOME=$work/pipx PIPX_BIN_DIR=$work/bin PIPX_MAN_DIR=$work/man \
        "$python" -m pipx install --quiet dist/ackmux-*.whl
    ;;
uv)
    UV_TOOL_DIR=$work/uv UV_TOOL_BIN_DIR=$work/bin \
        "$python" -m uv tool install --quiet --offline --no-cache --python "$python" dist/ackmux-*.whl
    ;;
*)
    die "usage: $0 [crate|git|archive|pipx|uv]"
    ;;
esac

cd "$work"
ln -s "$target/debug/stand-in-agent" claude
apart tmux -S tmux -f /dev/null new-session -d -s api "$work/claude"
deadline=$((SECONDS + 60))
until apart tmux -S tmux capture-pane -p | grep -q 'for shortcuts'; do
    [ "$SECONDS" -lt "$deadline" ] || die "$target/debug/stand-in-agent did not start"
    sleep 0.1
done
apart "$work/bin/ackmux" -S "$work/tmux" send api 'it is installed' --reply --timeout 60s |
    grep -x 'heard: it is installed'
