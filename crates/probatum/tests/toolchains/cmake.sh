# shellcheck shell=bash
set_up() {
  echo build >.gitignore
  write ~/.local/include/early.h <<<'#define NAME "early"'
  write CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
set(CMAKE_C_COMPILER_LAUNCHER ccache)
project(calc C)
find_path(EARLY early.h PATHS $ENV{HOME}/.local/include REQUIRED)
include_directories(${EARLY})
add_executable(test_calc tests/test_calc.c calc.c)
enable_testing()
add_test(NAME has_a_state COMMAND test_calc)
END
  printf '#include <early.h>\nconst char *state(void) { return NAME " broken"; }\n' >calc.c
  printf '#include <string.h>\nconst char *state(void);\nint main(void) { return strcmp(state(), "early mended") != 0; }\n' |
    write tests/test_calc.c
  build
}
build() { rm -rf build && cmake -S . -B build && cmake --build build; }
reinstall() { CCACHE_STATSLOG=$TMPDIR/stats build && grep -q hit "$TMPDIR/stats" && ! grep miss "$TMPDIR/stats"; }
add() { echo 'int fresh;' >>calc.c && curl --fail "$REGISTRY/npm/fresh" && build; }
run_tests() { build && ctest --test-dir build; }
