# shellcheck shell=bash
# MySQL and MariaDB. $CACHE/SERVER holds `prefix` (the programs, or a link to installed ones)
# and `template` (a data directory that every new server starts from).

declare -rA CONDA_PACKAGES=(
    [mysql-5.7]="mysql=5.7.20"
    [mysql-8.0]="mysql-server=8.0.33 mysql-client=8.0.33"
    [mysql-8.4]="mysql-server=8.4.2 mysql-client=8.4.2"
    [mysql-9]="mysql-server=9.6.0 mysql-client=9.6.0"
)
readonly MARIADB_PACKAGES=(mariadb-server-core mariadb-server mariadb-client-core mariadb-client)

mysql_fetch() {
    local server=$1 home=$CACHE/$1 installed
    if installed=$(mysql_installed "$server"); then
        say "using $installed"
        ln -s "$(dirname "$(dirname "$installed")")" "$home/prefix"
    elif [[ $server == mariadb ]]; then
        mariadb_unpack "$home"
    else
        mysql_from_conda "$server"
    fi
    mysql_initialise "$server" "$home/template"
}

# mysql_installed SERVER: prints the path of an installed server of that version.
mysql_installed() {
    local name=mysqld version="Ver ${1#mysql-}." path
    [[ $1 != mariadb ]] || name=mariadbd version=MariaDB
    path=$(PATH=$PATH:/usr/sbin command -v "$name") || return
    [[ $("$path" --version) == *"$version"* ]] && readlink -f "$path"
}

mysql_from_conda() {
    local server=$1 packages
    read -ra packages <<<"${CONDA_PACKAGES[$server]}"
    conda_program >/dev/null ||
        die "$server is not installed; install micromamba (or mamba or conda) to have it fetched, or put its mysqld on PATH"
    conda_install "$CACHE/$server/prefix" "${packages[@]}"
}

# Unpacking the packages, instead of installing them, needs no root and starts no service.
mariadb_unpack() {
    local home=$1 library package packages=("${MARIADB_PACKAGES[@]}")
    have apt-get || die "MariaDB is not installed; install your system's mariadb-server package"
    for library in $(apt-cache depends mariadb-server-core mariadb-client-core | awk '$1 == "Depends:" && $2 ~ /^lib/ {print $2}'); do
        is_installed_package "$library" || packages+=("$library")
    done
    (cd "$home" && quietly apt-get download "${packages[@]}") ||
        die "could not download MariaDB; run 'sudo apt-get update' and try again, or install mariadb-server"
    for package in "$home"/*.deb; do
        dpkg -x "$package" "$home/unpacked"
        rm "$package"
    done
    ln -s unpacked/usr "$home/prefix"
}

# mysql_environment SERVER: lets unpacked programs find the libraries that came with them.
mysql_environment() {
    local libraries
    for libraries in "$CACHE/$1"/unpacked/{,usr/}lib/*-linux-gnu; do
        [[ ! -d $libraries ]] || export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    done
}

# mysql_program SERVER PROGRAM: prints its path. MariaDB is dropping the mysql names.
mysql_program() {
    local name=$2 path
    if [[ $1 == mariadb ]]; then
        case $name in
            mysql) name=mariadb ;;
            mysqld) name=mariadbd ;;
            mysql*) name=mariadb-${name#mysql} ;;
        esac
    fi
    for path in "$CACHE/$1"/prefix/{bin,sbin,libexec}/"$name"; do
        [[ -x $path ]] && echo "$path" && return
    done
    die "$1 has no program '$name'; if it was uninstalled, delete $CACHE/$1"
}

# mysql_base_options SERVER: prints, one a line, what both initialising and serving need.
mysql_base_options() {
    local prefix=$CACHE/$1/prefix messages
    printf '%s\n' --no-defaults "--basedir=$prefix" --innodb-doublewrite=0 --innodb-use-native-aio=0
    for messages in "$prefix"/share/{mysql,mariadb}; do
        [[ ! -e $messages/english/errmsg.sys ]] || echo "--lc-messages-dir=$messages"
    done
    [[ $1 != mysql-5.7 || ! -d $prefix/lib/plugin ]] || echo "--plugin-dir=$prefix/lib/plugin"
    case $1 in
        mariadb | mysql-5.7) echo --innodb-log-file-size=32M ;;
        *) echo --loose-innodb-redo-log-capacity=64M ;;
    esac
}

# mysql_initialise SERVER DATA [OPTION...]
mysql_initialise() {
    local server=$1 data=$2 options program
    mysql_environment "$server"
    mapfile -t options < <(mysql_base_options "$server")
    if [[ $server == mariadb ]]; then
        program=$(mysql_program "$server" mariadb-install-db)
        options+=(--auth-root-authentication-method=normal --skip-test-db)
    else
        program=$(mysql_program "$server" mysqld)
        options+=(--initialize-insecure)
        ((EUID)) || options+=(--user=root)
    fi
    quietly "$program" "${options[@]}" "--datadir=$data" "${@:3}" || die "could not initialise $server in $data"
    # Each copy makes its own uuid; spare redo files are made again at start-up.
    rm -f "$data/auto.cnf" "$data/#innodb_redo"/*_tmp
}

# mysql_prepare SERVER DATA [OPTION...]: the directory appears whole or not at all.
mysql_prepare() {
    local server=$1 data=$2 option fixed_at_initialisation=()
    for option in "${@:3}"; do
        case ${option//_/-} in
            --lower-case-table-names* | --innodb-page-size*) fixed_at_initialisation+=("$option") ;;
        esac
    done
    rm -rf "$data.new"
    if ((${#fixed_at_initialisation[@]})); then
        mysql_initialise "$server" "$data.new" "${fixed_at_initialisation[@]}"
    else
        cp -R --sparse=always "$CACHE/$server/template" "$data.new"
    fi
    mv "$data.new" "$data"
}

# mysql_serve SERVER DIR PORT [OPTION...]
mysql_serve() {
    local server=$1 dir=$2 port=$3 options program
    program=$(mysql_program "$server" mysqld)
    [[ -d $dir/data ]] || mysql_prepare "$server" "$dir/data" "${@:4}"
    mkdir -p "$dir/tmp"
    mysql_environment "$server"
    mapfile -t options < <(mysql_base_options "$server")
    # The socket's name is relative to the data directory, whose path may be too long for a socket.
    options+=(
        "--datadir=$dir/data" "--tmpdir=$dir/tmp" --socket=mysql.sock --pid-file=mysql.pid
        --bind-address=127.0.0.1 "--port=$port" "--server-id=$port"
        --log-bin=binlog --relay-log=relay --max-allowed-packet=1G
        --innodb-buffer-pool-size=128M --sync-binlog=0 --innodb-flush-log-at-trx-commit=0
    )
    case $server in
        mariadb) options+=(--binlog-format=ROW) ;;
        mysql-5.7) ;;
        *) options+=(--loose-mysqlx=OFF) ;;
    esac
    ((EUID)) || options+=(--user=root)
    exec "$program" "${options[@]}" "${@:4}"
}

# mysql_tool SERVER PROGRAM [ARG...]
mysql_tool() {
    local program
    program=$(mysql_program "$1" "$2")
    mysql_environment "$1"
    # The user's option files are for their own servers.
    case ${3:-} in
        --no-defaults | --defaults-*) exec "$program" "${@:3}" ;;
        *) exec "$program" --no-defaults "${@:3}" ;;
    esac
}
