# shellcheck shell=bash
# Canal's own programs. $CACHE/canal-java and canal-server hold `libs` (the jars), and canal-python holds `venv`.

readonly CANAL_CLIENT_VERSION=1.1.8
# The newest server on Maven Central.
readonly CANAL_SERVER_VERSION=1.1.7

canal_fetch() {
    case $1 in
        canal-java) canal_fetch_jars "$1" canal.client "$CANAL_CLIENT_VERSION" ;;
        canal-server) canal_fetch_jars "$1" canal.server "$CANAL_SERVER_VERSION" ;;
        canal-python)
            quietly python3 -m venv "$CACHE/$1/venv" ||
                die "install Python 3 with venv (Debian and Ubuntu: apt-get install python3-venv)"
            # Its generated classes do not load under a later protobuf.
            quietly "$CACHE/$1/venv/bin/pip" install canal-python==0.4 protobuf==3.20.3 ||
                die "pip could not install canal-python"
            ;;
    esac
}

# canal_fetch_jars NAME ARTIFACT VERSION
canal_fetch_jars() {
    require_java javac
    local artifact
    for artifact in "$2" canal.protocol; do
        cat <<POM
    <dependency>
      <groupId>com.alibaba.otter</groupId><artifactId>$artifact</artifactId><version>$3</version>
      <exclusions><exclusion><groupId>ch.qos.logback</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
POM
    done | maven_fetch "$1"
}

canal_serve() {
    die "$1 is a library; run a program on it with: scripts/stack tool $1 PROGRAM"
}

# canal_tool NAME PROGRAM [ARG...]
canal_tool() {
    if [[ $1 == canal-python ]]; then exec "$CACHE/$1/venv/bin/$2" "${@:3}"; fi
    require_java javac
    CLASSPATH="$CACHE/$1/libs/*" exec "${@:2}"
}
