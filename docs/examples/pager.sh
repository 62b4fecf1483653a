#!/usr/bin/env bash
# A bridge to any channel. `pager.sh send TARGET KEY <TEXT` sends a message.
# `pager.sh read` prints new receipts, replies and notices.
set -euo pipefail

socket=$(ackmux daemon start --json | jq -r .socket)

api() {
    curl -sS --fail-with-body --unix-socket "$socket" -H 'content-type: application/json' \
        "http://ackmux/v1/origins/pager/$1" "${@:2}"
}

case $1 in
send)
    jq -Rs --arg target "$2" --arg key "$3" '{$target, $key, text: .}' | api messages -d @- | jq -r .id
    ;;
read)
    news=$(api 'news?wait=30')
    jq -r '.[] | [.key, .kind, .text // empty] | join(" ")' <<<"$news"
    # Acknowledge only after printing, so that a crash before this line loses nothing.
    jq '{through: (map(.seq) | max // 0)}' <<<"$news" | api ack -d @- >/dev/null
    ;;
esac
