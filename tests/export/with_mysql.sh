#!/usr/bin/env bash
# Run a command beside a MySQL server that lives in a temporary folder and has no TCP port.
set -euo pipefail
folder=$(mktemp -d)
server=(mysqld --no-defaults --user="$(id -un)" --datadir="$folder/data" --log-error="$folder/log")
trap 'kill -9 $(jobs -p) || true; wait 2>/dev/null; rm -rf "$folder"' EXIT

"${server[@]}" --initialize-insecure
"${server[@]}" --socket="$folder/socket" --skip-networking --mysqlx=OFF --skip-log-bin &
for _ in $(seq 120); do [ -S "$folder/socket" ] || sleep 0.5; done
UCURVE_MYSQL="$folder/socket" "$@"
