# Cargo calls this with rustc's command line. `toolchains/reach.py` sets $tree, $mirror and $files above.
case $1 in *clippy*) exec "$@" ;; esac
case $PWD/ in "$tree"/*) ;; *) exec "$@" ;; esac
crate_root=
for word; do
    case $word in /* | -*) ;; *.rs) crate_root=$word ;; esac
done
[ -n "$crate_root" ] && [ -d "$mirror${PWD#"$tree"}" ] || exec "$@"

# The copies link std, which would let such a crate use what it must not. So the real files have to compile too.
if grep -q no_std "$crate_root"; then
    "$@" >/dev/null 2>&1 || exec "$@"
fi
cd "$mirror${PWD#"$tree"}" || exit
printf 'loaded\t%s\n' $files >>"$PAWLWORK_REACH"
exec "$@"
