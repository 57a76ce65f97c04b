# shellcheck shell=bash
# Jars from Maven Central.

# maven_fetch NAME: reads <dependency> elements, and copies them, what they need and a logger into $CACHE/NAME/libs.
maven_fetch() {
    local home=$CACHE/$1
    require_java mvn
    cat >"$home/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>$1</artifactId><version>0</version><packaging>pom</packaging>
  <dependencies>
$(cat)
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
POM
    quietly mvn --batch-mode --quiet --file "$home/pom.xml" -DincludeScope=runtime "-DoutputDirectory=$home/libs" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies ||
        die "Maven could not download what $home/pom.xml lists"
}
