#!/usr/bin/env bash
# Run a command beside a PostgreSQL server that lives in a temporary folder and has no TCP port.
set -euo pipefail
command -v initdb >/dev/null || PATH="$(pg_config --bindir):$PATH"
folder=$(mktemp -d)
as_owner=()
if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root.
  chown nobody "$folder"
  as_owner=(runuser -u nobody --)
fi
server() { (cd "$folder" && "${as_owner[@]}" "$(command -v "$1")" -D "$folder/data" "${@:2}" >/dev/null); }
trap 'server pg_ctl -m immediate stop || true; rm -rf "$folder"' EXIT

server initdb --username ucurve --auth trust --encoding UTF8 --no-locale
server pg_ctl --wait --log "$folder/log" -o "-k $folder -c listen_addresses= -c fsync=off" start
UCURVE_POSTGRES="host=$folder user=ucurve dbname=postgres" "$@"
