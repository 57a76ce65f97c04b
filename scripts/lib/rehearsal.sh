# shellcheck shell=bash
# The move from Debezium on Kafka Connect to towpath. See docs/compatibility.md.

readonly REHEARSAL=tests/rehearsal
readonly REHEARSAL_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/towpath

# fetch_plugin NAME: prints the directory with that connector's jars.
fetch_plugin() {
    local pom=$REHEARSAL/$1-plugin.xml home
    home=$REHEARSAL_CACHE/connect-$1-$(cksum <"$pom" | cut -d' ' -f1)
    if [[ ! -e $home/ready ]]; then
        say "fetching Debezium's $1 connector into $home"
        quietly mvn --batch-mode --quiet --file "$pom" -DincludeScope=runtime "-DoutputDirectory=$home/plugins/$1" \
            org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies ||
            die "Maven could not download what $pom lists"
        touch "$home/ready"
    fi
    echo "$home/plugins"
}

# rehearse BINARY DIR: needs the throwaway stack. Sets $job, which the caller waits for.
rehearse() {
    local source_plugins sink_plugins libraries
    source_plugins=$(fetch_plugin mysql)
    sink_plugins=$(fetch_plugin jdbc)
    # These have a JSON parser and MySQL's driver. The lints `path` and `classfile` would report on them, not on our files.
    libraries="$REHEARSAL_CACHE/kafka/libs/*:$sink_plugins/jdbc/*"
    javac -J-XX:TieredStopAtLevel=1 -Xlint:all,-path,-classfile -Werror -encoding UTF-8 -proc:none \
        -cp "$libraries" -d "$2/classes" "$REHEARSAL"/*.java
    start_job java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$2/classes:$libraries" Rehearsal \
        "$1" "$2" "$TOWPATH_SOURCE" "$TOWPATH_SINK" "$source_plugins,$sink_plugins" "$(free_port)"
}
