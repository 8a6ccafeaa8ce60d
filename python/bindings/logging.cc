#include "logging.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "nearfield/log.h"

namespace nearfield::python {
namespace {

namespace nb = nanobind;

struct Line {
  LogLevel level;
  std::string text;
  Line* next = nullptr;
};

/// A stack with the latest line on top. It is lock-free, so a forked child inherits no held lock.
constinit std::atomic<Line*> queued_lines{nullptr};

void write_line(const Line& line) noexcept {
  try {
    const nb::object logger = nb::module_::import_("logging").attr("getLogger")("nearfield");
    logger.attr(line.level == LogLevel::kWarning ? "warning" : "info")("%s", line.text.c_str());
  } catch (...) {  // NOLINT(bugprone-empty-catch): a log must not fail the call that it is about.
  }
}

}  // namespace

void queue_log_lines() {
  set_log_sink([](LogLevel level, std::string_view text) {
    auto* line = new Line{level, std::string(text), queued_lines.load()};
    while (!queued_lines.compare_exchange_weak(line->next, line)) {
    }
  });
}

void flush_log_lines() noexcept {
  if (queued_lines.load() == nullptr) {
    return;
  }
  const nb::error_scope pending_error;
  Line* earliest = nullptr;
  for (Line* line = queued_lines.exchange(nullptr); line != nullptr;) {
    Line* const earlier = std::exchange(line->next, earliest);
    earliest = std::exchange(line, earlier);
  }
  while (earliest != nullptr) {
    const std::unique_ptr<Line> line(std::exchange(earliest, earliest->next));
    write_line(*line);
  }
}

}  // namespace nearfield::python
