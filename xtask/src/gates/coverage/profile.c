// Tells every instrumented process where its profile goes. A variable could not: the tests and the sandbox clear
// the environment.

#include <stdlib.h>
#include <unistd.h>

void __llvm_profile_set_filename(const char *pattern);

// A confined process cannot write its profile, and its complaint would end up in a job's log.
static void hush(void) { close(STDERR_FILENO); }

__attribute__((constructor)) static void place_profile(void) {
    __llvm_profile_set_filename(PROFILES "/%4m.profraw");
    atexit(hush);
}
