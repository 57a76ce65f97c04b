# shellcheck shell=bash
# Messages, prerequisites, ports and waiting, for every script.

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

is_installed_package() {
    [[ $(dpkg-query --show --showformat="\${db:Status-Status}" "$1" 2>/dev/null) == installed* ]]
}

# require PROGRAM WHAT_TO_INSTALL
require() {
    have "$1" || die "$1 is missing; install $2"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    tail -n 40 <<<"$output" >&2
    return 1
}

# Prints the name of a program that can install from conda-forge.
conda_program() {
    local conda
    for conda in micromamba mamba conda; do
        have "$conda" && echo "$conda" && return
    done
    return 1
}

# conda_install PREFIX PACKAGE...
conda_install() {
    local conda
    conda=$(conda_program)
    quietly "$conda" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}" ||
        die "$conda could not install ${*:2} from conda-forge"
}

# fetch_once DIR COMMAND...: the command fills DIR. Without the `ready` mark, a fetch was interrupted and starts again.
fetch_once() {
    local home=$1
    [[ ! -e $home/ready ]] || return 0
    require flock "the util-linux package"
    mkdir -p "${home%/*}"
    (
        flock 9
        [[ ! -e $home/ready ]] || exit 0
        say "fetching ${home##*/} into $home"
        rm -rf "$home"
        mkdir "$home"
        "${@:2}" >&2 </dev/null 9>&-
        touch "$home/ready"
    ) 9>"$home.lock"
}

# wait_until SECONDS COMMAND...: fails if the command has not succeeded in time.
wait_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}

# port_in_use PORT: asks the kernel, so that nobody else's server is connected to.
port_in_use() {
    grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") " /proc/net/tcp /proc/net/tcp6
}

# Prints a port below the ephemeral range, where no outgoing connection takes it during a restart.
free_port() {
    local port
    while port=$((20000 + RANDOM % 12000)) && port_in_use "$port"; do :; done
    echo "$port"
}
