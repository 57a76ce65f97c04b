# shellcheck shell=bash
# Apache ZooKeeper as one node. $CACHE/zookeeper holds `libs` (the jars).

readonly ZOOKEEPER_VERSION=3.9.3

zookeeper_fetch() {
    # Its own POM does not bring the last three, which the server and the shell need.
    maven_fetch zookeeper <<POM
    <dependency>
      <groupId>org.apache.zookeeper</groupId><artifactId>zookeeper</artifactId><version>$ZOOKEEPER_VERSION</version>
      <exclusions>
        <exclusion><groupId>ch.qos.logback</groupId><artifactId>*</artifactId></exclusion>
        <exclusion><groupId>io.netty</groupId><artifactId>netty-tcnative-boringssl-static</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency><groupId>io.dropwizard.metrics</groupId><artifactId>metrics-core</artifactId><version>4.1.12.1</version></dependency>
    <dependency><groupId>org.xerial.snappy</groupId><artifactId>snappy-java</artifactId><version>1.1.10.5</version></dependency>
    <dependency><groupId>commons-cli</groupId><artifactId>commons-cli</artifactId><version>1.5.0</version></dependency>
POM
}

# zookeeper_serve zookeeper DIR PORT [KEY=VALUE...]: of two lines with one key, the later wins.
zookeeper_serve() {
    local dir=$2 port=$3 property
    for property in "${@:4}"; do
        [[ $property == [!-]*=* ]] || die "'$property' is not a ZooKeeper property; write KEY=VALUE"
    done
    printf '%s\n' tickTime=2000 "dataDir=$dir/data" clientPortAddress=127.0.0.1 "clientPort=$port" \
        maxClientCnxns=0 admin.enableServer=false forceSync=no preAllocSize=1024 "${@:4}" >"$dir/zoo.cfg"
    zookeeper_tool zookeeper org.apache.zookeeper.server.ZooKeeperServerMain "$dir/zoo.cfg"
}

# zookeeper_tool zookeeper CLASS [ARG...]: tuned for a quick start. Of its info lines, only the server's last is kept.
zookeeper_tool() {
    require_java
    exec java -Xms32m -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
        -Djava.net.preferIPv4Stack=true -Dzookeeper.jmx.log4j.disable=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
        -Dorg.slf4j.simpleLogger.log.org.apache.zookeeper.server.ContainerManager=info \
        -cp "$CACHE/zookeeper/libs/*" "${@:2}"
}
