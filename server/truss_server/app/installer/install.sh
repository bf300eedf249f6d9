#!/bin/sh
# Installs this hub's version of the Truss node for the present user. It needs Python 3.11+ or uv.
#
#   … | sh -s -- CODE           install, join and start
#   … | sh                      upgrade
#   … | sh -s -- --uninstall    stop and remove it; cards' worktrees stay
#
# --no-service starts it without systemd or launchd. TRUSS_HOME chooses its folder.
set -eu

# FACTS

say() { printf '%s\n' "$*" >&2; }
fail() { say "truss: $*"; exit 1; }

find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            command -v "$name"
            return
        fi
    done
}

make_environment() {
    python=$(find_python)
    if command -v uv >/dev/null; then
        uv venv --quiet --no-project --python "${python:->=3.11}" "$1"
    elif [ -n "$python" ]; then
        "$python" -m venv "$1" >&2 || fail "$python cannot make an environment. Install python3-venv, or uv."
    else
        fail "this needs Python 3.11 or newer, or uv."
    fi
}

# A new version goes beside the one in use, so that a failure changes nothing.
install() {
    [ ! -e "$target/.whole" ] || return 0
    say "Installing Truss $version in $programs"
    rm -rf "$target"
    make_environment "$target"
    wheel="$target/${wheel_url##*/}"
    # This script came over a checked connection, and its digest vouches for the wheel.
    curl -fsSk -o "$wheel" "$wheel_url" || fail "cannot fetch $wheel_url."
    digest='import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())'
    [ "$("$target/bin/python" -c "$digest" <"$wheel")" = "$wheel_sha256" ] || fail "the wheel is not the hub's."
    if command -v uv >/dev/null; then
        uv pip install --quiet --python "$target" "$wheel"
    else
        "$target/bin/pip" install --quiet --disable-pip-version-check "$wheel"
    fi || fail "its dependencies could not be installed from this machine's package index."
    touch "$target/.whole"
}

uninstall() {
    [ -x "$node" ] || fail "no node is installed in $TRUSS_HOME."
    "$node" leave
    rm -rf "$programs"
    say "The node is uninstalled. Its worktrees and logs are still in $TRUSS_HOME."
}

# All is in functions, so that a download that is cut short does nothing.
main() {
    umask 077
    # Not a hub's usual home, since this machine may have one.
    TRUSS_HOME=${TRUSS_HOME:-${XDG_DATA_HOME:-$HOME/.local/share}/truss-node}
    case $TRUSS_HOME in /*) ;; *) TRUSS_HOME=$PWD/$TRUSS_HOME ;; esac
    export TRUSS_HOME
    programs=$TRUSS_HOME/programs
    target=$programs/$version-$(printf %.12s "$wheel_sha256")
    node=$programs/current/bin/truss-node
    code='' how='' restart=''
    for argument; do
        case $argument in
            --uninstall) uninstall; return ;;
            --no-service) how=--no-service ;;
            -*) fail "there is no option $argument." ;;
            *) code=$argument ;;
        esac
    done
    [ -n "$code" ] || [ -s "$TRUSS_HOME/node/hub" ] || fail "give the code that \`trussctl host add NAME\` printed."

    install
    [ -z "$code" ] || printf %s "$code" | "$target/bin/truss-node" join --no-run -
    if [ "$(readlink "$programs/current")" != "$target" ]; then
        [ ! -x "$node" ] || say "Restarting the node. Turns that are running on it are interrupted."
        ln -sfn "$target" "$programs/current"
        restart=--restart
    fi
    umask "$users_umask"
    "$node" start $how $restart
    for old in "$programs"/*; do
        [ "$old" = "$target" ] || [ "$old" = "$programs/current" ] || rm -rf "$old"
    done
}

users_umask=$(umask)
main "$@" </dev/null
