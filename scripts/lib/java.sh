# shellcheck shell=bash
# A JDK and Maven for a machine that lacks them. $JAVA_CACHE holds the links `jdk` and `maven` to their homes.

readonly JAVA_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/towpath/java
# The oldest that Kafka runs on.
readonly JAVA_VERSION=17
readonly JAVA_REMEDY="install Maven and a JDK, $JAVA_VERSION or later"

# require_java [javac] [mvn]: puts the fetched JDK and Maven on PATH, unless `java` and these programs are installed.
require_java() {
    has_java "$@" && return
    fetch_once "$JAVA_CACHE" java_fetch
    export JAVA_HOME=$JAVA_CACHE/jdk PATH=$JAVA_CACHE/jdk/bin:$JAVA_CACHE/maven/bin:$PATH
}

has_java() {
    local program
    for program in java "$@"; do
        have "$program" || return
    done
    [[ $(java -version 2>&1) =~ version\ \"([0-9]+) ]] && ((BASH_REMATCH[1] >= JAVA_VERSION))
}

java_fetch() {
    if conda_program >/dev/null; then
        conda_install "$JAVA_CACHE/prefix" "openjdk=$JAVA_VERSION" 'maven=3'
        ln -s prefix/lib/jvm "$JAVA_CACHE/jdk"
        ln -s prefix/opt/maven "$JAVA_CACHE/maven"
    elif have apt-get; then
        java_unpack
    else
        die "$JAVA_REMEDY; or install micromamba (or mamba or conda) to have them fetched"
    fi
    java_trust_system_certificates
}

# Unpacking the packages, instead of installing them, needs no root.
java_unpack() {
    local root=$JAVA_CACHE/unpacked version libraries package link
    version=$(apt-cache pkgnames openjdk- | sed -n 's/^openjdk-\([0-9]*\)-jdk-headless$/\1/p' | sort -n |
        awk -v oldest="$JAVA_VERSION" '$1 >= oldest && !found++')
    [[ -n $version ]] || die "apt knows no JDK that is new enough; run 'sudo apt-get update' and try again, or $JAVA_REMEDY"
    # Maven's libraries. The native libraries that the JDK depends on are only for graphics, sound and smart cards.
    mapfile -t libraries < <(apt-cache depends --recurse --important maven | grep -x 'lib.*-java')
    (cd "$JAVA_CACHE" && quietly apt-get download "openjdk-$version"-{jre,jdk}-headless maven "${libraries[@]}") ||
        die "could not download Java and Maven; run 'sudo apt-get update' and try again, or $JAVA_REMEDY"
    for package in "$JAVA_CACHE"/*.deb; do
        dpkg -x "$package" "$root"
        rm "$package"
    done
    # Both programs reach their settings through links into /etc.
    while IFS= read -r -d '' link; do
        ln -sfn "$root$(readlink "$link")" "$link"
    done < <(find "$root" -type l -lname '/*' -print0)
    ln -s "unpacked/usr/lib/jvm/java-$version-openjdk-$(dpkg --print-architecture)" "$JAVA_CACHE/jdk"
    ln -s unpacked/usr/share/maven "$JAVA_CACHE/maven"
}

# Maven needs these for HTTPS. Debian's JDK gets its list only when it is installed,
# and conda's list lacks the certificate of a company's proxy.
java_trust_system_certificates() {
    local store=$JAVA_CACHE/jdk/lib/security/cacerts bundle
    for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
        [[ -s $bundle ]] || continue
        rm -f "$store"
        "$JAVA_CACHE/jdk/bin/java" "$(dirname "${BASH_SOURCE[0]}")/TrustStore.java" <"$bundle" >"$store"
        return
    done
    [[ -e $store ]] || die "this machine has no CA certificates; install the ca-certificates package"
}
