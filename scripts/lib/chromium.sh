# shellcheck shell=bash
# Chromium, for the console's tests: an installed one, or else Debian's, unpacked but not installed.

chromium_fetch() {
    local home=$CACHE/$1 name
    for name in chromium chromium-browser google-chrome; do
        have "$name" || continue
        say "using $(command -v "$name")"
        ln -s "$(command -v "$name")" "$home/chromium"
        return
    done
    chromium_unpack "$home"
}

chromium_unpack() {
    local home=$1 remedy="install Chromium or Google Chrome" missing package
    # Ubuntu has no such package, only a snap.
    apt-cache show chromium-common &>/dev/null ||
        die "Chromium is missing; $remedy. On Debian, 'sudo apt-get update' is enough"
    mapfile -t missing < <(apt-get install --simulate --no-install-recommends chromium | awk '$1 == "Inst" {print $2}')
    (cd "$home" && quietly apt-get download chromium chromium-common fonts-dejavu-core "${missing[@]}") ||
        die "could not download Chromium; run 'sudo apt-get update' and try again, or $remedy"
    for package in "$home"/*.deb; do
        dpkg -x "$package" "$home/unpacked"
        rm "$package"
    done
    ln -s unpacked/usr/lib/chromium/chromium "$home/chromium"
    # Chromium does not start without a font.
    echo '<fontconfig><dir prefix="relative">unpacked/usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>' \
        >"$home/fonts.conf"
}

chromium_serve() {
    die "$1 is a browser; run it with: scripts/stack tool $1 chromium"
}

# chromium_tool NAME PROGRAM [ARG...]
chromium_tool() {
    local home=$CACHE/$1 libraries flags=()
    if [[ -d $home/unpacked ]]; then
        export FONTCONFIG_FILE=$home/fonts.conf
        for libraries in "$home"/unpacked/{,usr/}lib/*-linux-gnu{,/pulseaudio}; do
            [[ ! -d $libraries ]] || export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        done
    fi
    # Chromium refuses to start as root with its sandbox.
    ((EUID != 0)) || flags+=(--no-sandbox)
    exec "$home/$2" "${flags[@]}" "${@:3}"
}
