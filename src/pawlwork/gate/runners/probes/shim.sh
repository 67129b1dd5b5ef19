#!/bin/sh
# Stands in for python, node and cargo on a check's PATH. A script that sets PYTHONPATH or NODE_OPTIONS for
# itself would otherwise drop the probes, and cargo has no variable for its flags.
name=${0##*/} shims=${0%/*}
probes=${shims%/*}
# pyenv and its kin look for the system's program on PATH, and would find this one again.
[ "$PAWLWORK_SHIM" = "$$" ] && PATH=${PATH%%"$shims":*}${PATH#*"$shims":}
export PAWLWORK_SHIM=$$
program=$(PATH=${PATH#*"$shims":} && command -v "$name") || { echo "sh: $name: not found" >&2; exit 127; }

case $name in
python* | pytest)
    case $PYTHONPATH in *"$probes"*) ;; *) export PYTHONPATH="$probes/python${PYTHONPATH:+:$PYTHONPATH}" ;; esac ;;
node)
    case $NODE_OPTIONS in *"$probes"*) ;; *) export NODE_OPTIONS="--require \"$probes/node.cjs\" $NODE_OPTIONS" ;; esac ;;
cargo)
    # Name each test, and go on to the next target after a failure.
    case " $* " in *" test "*) ;; *) exec "$program" "$@" ;; esac
    stage=before
    for word; do
        shift
        case $stage:$word in
        *:-q | *:--quiet | *:--no-fail-fast) ;;
        before:test) set -- "$@" test --no-fail-fast; stage=test ;;
        test:--) set -- "$@" --; stage=harness ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    set -f
    [ -n "$PAWLWORK_ONLY" ] && [ $stage = test ] && set -- "$@" -- $PAWLWORK_ONLY ;;
esac
exec "$program" "$@"
