#!/usr/bin/env bash
# Writes a wheel and an archive for this machine's system and processor into dist/.
# The archive's program is taken out of the wheel, so one release build serves both.
set -euo pipefail
cd "$(dirname "$0")/.."

# maturin looks for zig in the first Python on the path.
PATH=$(cd .tools/dist/bin && pwd -P):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build=(maturin build --locked --profile dist --out "$work")
case $(uname -s) in
Linux)
    system=linux
    # zig links against glibc 2.17, whichever glibc is installed, and maturin checks the result.
    "${build[@]}" --zig --compatibility manylinux2014
    ;;
Darwin)
    system=macos
    "${build[@]}"
    ;;
*)
    echo "error: ackmux runs only on Linux and macOS" >&2
    exit 1
    ;;
esac

python3 -m zipfile --extract "$work"/ackmux-*.whl "$work/wheel"
program=$work/ackmux
install -m 755 "$work"/wheel/ackmux-*.data/scripts/ackmux "$program"
version=$("$program" --version | cut -d ' ' -f 2)
name=ackmux-$version-$(uname -m | sed s/arm64/aarch64/)-$system

# The folders are those of a prefix such as ~/.local or /usr/local.
share=$work/$name/share
mkdir -p "$work/$name/bin" "$share"/{doc/ackmux,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
cp "$program" "$work/$name/bin"
cp LICENSE README.md "$share/doc/ackmux"
"$program" man --dir "$share/man/man1"
"$program" completions bash >"$share/bash-completion/completions/ackmux"
"$program" completions zsh >"$share/zsh/site-functions/_ackmux"
"$program" completions fish >"$share/fish/vendor_completions.d/ackmux.fish"

mkdir -p dist
rm -f dist/ackmux-*
tar -czf "dist/$name.tar.gz" -C "$work" --numeric-owner --owner 0 --group 0 "$name"
mv "$work"/ackmux-*.whl dist
ls dist/ackmux-*
