# shellcheck shell=bash
# Apache Kafka as one KRaft node. $CACHE/kafka holds `libs` (the jars) and `template` (formatted storage).

readonly KAFKA_VERSION=4.1.1

kafka_fetch() {
    local home=$CACHE/kafka
    maven_fetch kafka <<POM
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$KAFKA_VERSION</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>$KAFKA_VERSION</version></dependency>
POM
    # Formatting opens no port and records none.
    kafka_properties "$home/template" 9092 9093 >"$home/format.properties"
    quietly kafka_tool kafka kafka.tools.StorageTool format --config "$home/format.properties" \
        --cluster-id "$(kafka_cluster_id)" || die "could not format Kafka's storage"
}

# Sixteen random bytes in URL-safe base64. The first is fixed, since an id may not start with a dash.
kafka_cluster_id() {
    { printf t && head -c 15 /dev/urandom; } | base64 | tr '+/' '-_' | tr -d =
}

# kafka_properties DATA PORT CONTROLLER_PORT [KEY=VALUE...]: of two lines with one key, the later wins.
kafka_properties() {
    local controller=127.0.0.1:$3 property
    cat <<PROPERTIES
process.roles=broker,controller
node.id=1
log.dirs=$1
listeners=PLAINTEXT://127.0.0.1:$2,CONTROLLER://$controller
controller.listener.names=CONTROLLER
controller.quorum.voters=1@$controller
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
PROPERTIES
    for property in "${@:4}"; do
        # Callers do not know the controller's port, so their listeners are completed here.
        case $property in
            listeners=*) property+=,CONTROLLER://$controller ;;
            listener.security.protocol.map=*) property+=,CONTROLLER:PLAINTEXT ;;
            [!-]*=*) ;;
            *) die "'$property' is not a Kafka property; write KEY=VALUE" ;;
        esac
        printf '%s\n' "$property"
    done
}

# kafka_serve kafka DIR PORT [KEY=VALUE...]: the nodes of a cluster each get node.id, cluster.id and controller.quorum.voters.
kafka_serve() {
    local dir=$2 port=$3 node=1 cluster='' voters='' property
    for property in "${@:4}"; do
        case $property in
            node.id=*) node=${property#*=} ;;
            cluster.id=*) cluster=${property#*=} ;;
            controller.quorum.voters=*) voters=${property#*=} ;;
        esac
    done
    if [[ ,$voters =~ ,$node@127.0.0.1:([0-9]+) ]]; then
        echo "${BASH_REMATCH[1]}" >"$dir/controller-port"
    fi
    if [[ ! -d $dir/data ]]; then
        rm -rf "$dir/data.new"
        cp -R "$CACHE/kafka/template" "$dir/data.new"
        sed -i -e "s/^cluster.id=.*/cluster.id=${cluster:-$(kafka_cluster_id)}/" -e "s/^node.id=.*/node.id=$node/" \
            -e "s/^directory.id=.*/directory.id=$(kafka_cluster_id)/" "$dir/data.new/meta.properties"
        mv "$dir/data.new" "$dir/data"
    fi
    [[ -s $dir/controller-port ]] || free_port >"$dir/controller-port"
    kafka_properties "$dir/data" "$port" "$(<"$dir/controller-port")" "${@:4}" >"$dir/server.properties"
    kafka_tool kafka kafka.Kafka "$dir/server.properties"
}

# kafka_tool kafka CLASS [ARG...]: tuned for a quick start. KAFKA_OPTS adds JVM options, which override.
kafka_tool() {
    local overrides
    require_java
    read -ra overrides <<<"${KAFKA_OPTS:-}"
    exec java -Xms128m -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
        -Djava.net.preferIPv4Stack=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
        -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info \
        "${overrides[@]}" -cp "$CACHE/kafka/libs/*" "${@:2}"
}
