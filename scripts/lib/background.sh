# shellcheck shell=bash
# `up`, `sql` and `down`: one MySQL and one Kafka that outlive the script.
# Each has a directory in the stack's, holding its data, `log`, `port` and `process`.

readonly STACK_MYSQL=mysql-8.4
# For a machine that has no way to get MySQL.
readonly STACK_FALLBACK=mariadb

# One stack per checkout, so that `down` in one leaves another's running.
default_stack_dir() {
    echo "${XDG_STATE_HOME:-$HOME/.local/state}/towpath/stack-$(cksum <<<"${scripts:?}" | cut -d' ' -f1)"
}

# Sets $stack, and holds its lock until the script ends.
lock_stack() {
    stack=${TOWPATH_STACK_DIR:-$(default_stack_dir)}
    require flock "the util-linux package"
    mkdir -p -- "$stack"
    stack=$(readlink -f -- "$stack")
    exec 8>"$stack/lock"
    flock 8
}

# process_identity PID: a process id is reused, but not with the same start time in the same boot.
process_identity() {
    local stat fields
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
    read -ra fields <<<"${stat##*) }"
    [[ ${fields[0]} != Z ]] && echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

# recorded_pid SERVER: prints its process id, if that is still the process that `up` started.
recorded_pid() {
    local recorded
    [[ -s $stack/$1/process ]] || return
    recorded=$(<"$stack/$1/process")
    [[ $(process_identity "${recorded%% *}") == "$recorded" ]] && echo "${recorded%% *}"
}

is_stopped() {
    ! recorded_pid "$1" >/dev/null
}

is_ready_or_stopped() {
    is_stopped "$1" || grep -qE 'ready for connections|Kafka Server started' "$stack/$1/log"
}

# launch SERVER [OPTION...]: starts it unless it runs, on its earlier port where that is free.
launch() {
    local dir=$stack/$1
    is_stopped "$1" || return 0
    mkdir -p "$dir"
    if [[ ! -s $dir/port ]] || port_in_use "$(<"$dir/port")"; then free_port >"$dir/port"; fi
    : >"$dir/log"
    setsid "$scripts/stack" serve "$1" "$dir" "$(<"$dir/port")" "${@:2}" </dev/null >>"$dir/log" 2>&1 8>&- &
    process_identity $! >"$dir/process" || true
}

await() {
    if ! wait_until 180 is_ready_or_stopped "$1" || is_stopped "$1"; then
        tail -n 20 "$stack/$1/log" >&2
        die "$1 did not start (see $stack/$1/log); run 'scripts/stack down' and try again"
    fi
}

# Prints the stack's database server: the one that it has, or else the one that can be fetched.
stack_database() {
    if [[ -d $stack/$STACK_FALLBACK ]]; then
        echo "$STACK_FALLBACK"
    elif [[ -e $CACHE/$STACK_MYSQL/ready ]] || conda_program >/dev/null || mysql_installed "$STACK_MYSQL" >/dev/null; then
        echo "$STACK_MYSQL"
    else
        say "using MariaDB, because fetching MySQL needs micromamba, mamba or conda"
        echo "$STACK_FALLBACK"
    fi
}

stack_up() {
    local database options=()
    lock_stack
    database=$(stack_database)
    # MariaDB always has GTIDs.
    [[ $database == mariadb ]] || options=(--gtid-mode=ON --enforce-gtid-consistency=ON)
    fetch "$database"
    fetch kafka
    launch "$database" "${options[@]}"
    launch kafka
    await "$database"
    await kafka
    echo "TOWPATH_SOURCE=mysql://root@127.0.0.1:$(<"$stack/$database/port")"
    echo "TOWPATH_SINK=kafka://127.0.0.1:$(<"$stack/kafka/port")"
}

# stack_sql [ARG...]
stack_sql() {
    local database
    lock_stack
    # A client may stay open for long, and must not hold up `down`.
    exec 8>&-
    for database in "$STACK_MYSQL" "$STACK_FALLBACK"; do
        is_stopped "$database" ||
            mysql_tool "$database" mysql --host=127.0.0.1 "--port=$(<"$stack/$database/port")" --user=root "$@"
    done
    die "no database server is running; run 'scripts/stack up' first"
}

stack_down() {
    local server pid
    lock_stack
    for server in "$STACK_MYSQL" "$STACK_FALLBACK" kafka; do
        [[ -e $stack/$server/process ]] || continue
        # The data is about to be deleted, so an orderly shutdown would only take longer.
        if pid=$(recorded_pid "$server"); then kill -KILL "$pid" 2>/dev/null || true; fi
        wait_until 60 is_stopped "$server" || die "$server (process $pid) did not stop"
        rm -rf "${stack:?}/$server"
    done
}
