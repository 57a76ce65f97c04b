# shellcheck shell=bash
# Apicurio's schema registry, in memory. It speaks Confluent's API under /apis/ccompat/v6.

readonly APICURIO_VERSION=2.3.1.Final

registry_fetch() {
    local home=$CACHE/registry
    require_java mvn
    cd "$home" || return
    quietly mvn --batch-mode --quiet "-Dartifact=io.apicurio:apicurio-registry-app:$APICURIO_VERSION:tar.gz:all" \
        "-DoutputDirectory=$home" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy ||
        die "Maven could not download Apicurio $APICURIO_VERSION"
    tar -xzf ./*.tar.gz
    rm ./*.tar.gz
}

# registry_serve registry DIR PORT: tuned for a quick start. It forgets its schemas when it stops.
registry_serve() {
    require_java
    cd "$2" || return
    exec java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.net.preferIPv4Stack=true \
        -Dquarkus.http.host=127.0.0.1 "-Dquarkus.http.port=$3" \
        -jar "$CACHE/registry/apicurio-registry-app-$APICURIO_VERSION-runner.jar" >&2
}

registry_tool() {
    die "the registry has no tools; use its HTTP API"
}
