#include "base/log.h"

#include <memory>
#include <mutex>
#include <utility>

#include "base/process.h"

namespace nearfield {
namespace {

/// Never destroyed, so that a thread may log while the process exits.
std::shared_ptr<const LogSink>& current_sink() {
  static auto* const sink = new std::shared_ptr<const LogSink>();
  return *sink;
}

}  // namespace

void set_log_sink(LogSink sink) {
  auto other = sink ? std::make_shared<const LogSink>(std::move(sink)) : nullptr;
  const std::scoped_lock lock(fork_safe_mutex(&current_sink()));
  current_sink().swap(other);
}

void write_log(LogLevel level, std::string_view line) noexcept {
  try {
    std::unique_lock lock(fork_safe_mutex(&current_sink()));
    const std::shared_ptr<const LogSink> sink = current_sink();
    lock.unlock();
    if (sink) {
      (*sink)(level, line);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): a log must not fail the call that it is about.
  }
}

}  // namespace nearfield
