# shellcheck shell=bash
dependency() { echo "<dependency><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version></dependency>"; }
plugin() {
  echo "<plugin><artifactId>$1</artifactId><version>$(basename /usr/share/maven-repo/org/apache/maven/plugins/"$1"/[0-9]*.*.*)</version></plugin>"
}
set_up() {
  java_project
  echo "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>$REGISTRY/maven</url></mirror></mirrors></settings>" |
    write ~/.m2/settings.xml
  write pom.xml <<END
<project>
  <modelVersion>4.0.0</modelVersion><groupId>com.example</groupId><artifactId>calc</artifactId><version>1</version>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
  <dependencies>
    $(dependency com.example early 1.0)
    $(dependency junit junit 4.x)
  </dependencies>
  <build><plugins>$(plugin maven-resources-plugin)$(plugin maven-compiler-plugin)$(plugin maven-surefire-plugin)</plugins></build>
</project>
END
  mvn --batch-mode --quiet test -Dmaven.test.failure.ignore
}
reinstall() { rm -r target && mvn --batch-mode --quiet compile; }
add() { sed -i '/early/{p;s/early/fresh/}' pom.xml && reinstall; }
run_tests() { mvn --batch-mode --quiet test; }
