#!/usr/bin/env bash
# A step of action.yml: makes bubblewrap work. Without it, tests on GitHub's Ubuntu runners have no loopback.
set -euo pipefail

case $SANDBOX in auto | bubblewrap) ;; *) exit 0 ;; esac
[ "$RUNNER_OS" = Linux ] || exit 0

stop() {
    echo "::error::$1 Or set 'sandbox: landlock', under which tests may be unable to reach servers of their own."
    exit 2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

works() {
    problem=$(bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/sh -c : 2>&1)
}

install_bubblewrap() {
    as_root apt-get install -qy -o DPkg::Lock::Timeout=120 bubblewrap
}

if ! command -v bwrap >/dev/null; then
    # The image's package lists may be stale, and an update fails if any one source is down.
    install_bubblewrap || { as_root apt-get update -q || true; install_bubblewrap; } ||
        stop "bubblewrap cannot be installed with apt-get and sudo. Install it in an earlier step."
fi
works && exit 0

# Ubuntu 24.04 gives user namespaces only to programs that have a profile. This one lasts until a reboot.
# A runner of your own outlives the job, so its policy is left to you.
if [ "${RUNNER_ENVIRONMENT:-}" != self-hosted ]; then
    as_root apparmor_parser --replace --skip-cache <<PROFILE || true
abi <abi/4.0>,
profile pawlwork-bwrap "$(realpath "$(command -v bwrap)")" flags=(unconfined) {
  userns,
}
PROFILE
fi
works || stop "bubblewrap cannot start (${problem//$'\n'/ }). Allow it user namespaces, or run the job outside a container."
