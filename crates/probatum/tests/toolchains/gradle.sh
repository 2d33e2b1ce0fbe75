# shellcheck shell=bash
set_up() {
  java_project
  write build.gradle <<END
plugins { id 'java' }
repositories { maven { url = '$REGISTRY/maven'; allowInsecureProtocol = true } }
dependencies {
    implementation 'com.example:early:1.0'
    testImplementation 'junit:junit:4.x'
}
END
  gradle --no-daemon testClasses dependencies
  gradle --no-daemon test || grep -q broken build/test-results/test/*.xml
}
reinstall() { rm -r build && gradle classes; }
add() { sed -i '/early/{p;s/early/fresh/}' build.gradle && reinstall; }
run_tests() { gradle --no-daemon test; }
