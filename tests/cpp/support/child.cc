#include "support/child.h"

#include <sys/wait.h>
#include <unistd.h>

#include <exception>
#include <iostream>

#if defined(NEARFIELD_COVERAGE)
#include <pthread.h>
extern "C" {
#include <gcov.h>
}
#endif

namespace nearfield::test {
namespace {

#if defined(NEARFIELD_COVERAGE)
// Before the library's own handlers, which then count in the child.
const int resets_counters = pthread_atfork(nullptr, nullptr, __gcov_reset);
#endif

/// A child ends without the handlers that would write gcov's counters.
bool counted(const std::function<bool()>& check) {
#if defined(NEARFIELD_COVERAGE)
  const bool holds = check();
  __gcov_dump();
  return holds;
#else
  return check();
#endif
}

}  // namespace

bool holds_in_child(const std::function<bool()>& check) {
  constexpr unsigned kSecondsUntilHung = 120;
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsUntilHung);
    try {
      _exit(counted(check) ? 0 : 1);
    } catch (const std::exception& error) {
      std::cerr << "the child threw: " << error.what() << '\n';
      _exit(1);
    }
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace nearfield::test
