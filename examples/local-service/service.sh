#!/bin/sh
# The service's state lives outside the deployed folder, so that any later run finds and replaces it.
set -eu
state="$HOME/.local/state/notes-$NOTES_PORT"
export NOTES_DATABASE="$state/notes.sqlite3"
mkdir -p "$state"

down() {
    [ -f "$state/pid" ] || return 0
    pid=$(cat "$state/pid")
    # After a reboot the number may be another program's.
    if grep -qs notes.py "/proc/$pid/cmdline"; then kill "$pid"; fi
    while grep -qs notes.py "/proc/$pid/cmdline"; do sleep 0.1; done
    rm "$state/pid"
}

case "$1" in
up)
    down
    [ -f "$NOTES_DATABASE" ] || python3 notes.py migrate
    python3 notes.py serve >"$state/log" 2>&1 &
    echo $! >"$state/pid"
    ;;
down) down ;;
ready) python3 -c "import socket; socket.create_connection(('127.0.0.1', $NOTES_PORT), 2)" ;;
logs) tail -n 100 "$state/log" ;;
schema | migrate) python3 notes.py "$1" ;;
esac
