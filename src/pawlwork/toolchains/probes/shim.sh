#!/bin/sh
# Stands in for python, node and the runners that have a shim, on a check's PATH.
# A script that sets PYTHONPATH or NODE_OPTIONS for itself would otherwise drop the probes.
name=${0##*/} shims=${0%/*}
probes=${shims%/*}
# pyenv and similar tools look for the system's program on PATH, and would find this one again.
[ "$PAWLWORK_SHIM" = "$$ $name" ] && PATH=${PATH%%"$shims":*}${PATH#*"$shims":}
export PAWLWORK_SHIM="$$ $name"
program=$(PATH=${PATH#*"$shims":} && command -v "$name") || { echo "sh: $name: not found" >&2; exit 127; }

case $name in
python* | pytest)
    case $PYTHONPATH in *"$probes"*) ;; *) export PYTHONPATH="$probes/python${PYTHONPATH:+:$PYTHONPATH}" ;; esac ;;
node)
    case $NODE_OPTIONS in *"$probes"*) ;; *) export NODE_OPTIONS="--require \"$probes/node.cjs\" $NODE_OPTIONS" ;; esac ;;
esac
# The gate writes a runner's own part of the shim into this file.
[ -f "$probes/$name.shim" ] && . "$probes/$name.shim"
exec "$program" "$@"
