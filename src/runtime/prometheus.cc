// Stats in Prometheus's text format, version 0.0.4. No label holds a user's text.
#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "nearfield/stats.h"

namespace nearfield {
namespace {

std::string labels_of(const CallStats& calls) {
  return concat("operation=\"", calls.operation, "\",device=\"", calls.device, '"');
}

template <class Entry>
std::string labels_of(const Entry& entry) {
  return concat("device=\"", entry.device, '"');
}

class Exposition {
 public:
  /// Starts a metric, to which the samples that follow belong.
  void metric(std::string_view name, std::string_view type, std::string_view help) {
    name_ = concat("nearfield_", name);
    text_ += concat("# HELP ", name_, ' ', help, "\n# TYPE ", name_, ' ', type, '\n');
  }

  template <class Number>
  void sample(std::string_view labels, Number value, std::string_view suffix = "") {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), +value).ptr;
    text_ += concat(name_, suffix, '{', labels, "} ", std::string_view(digits.data(), end), '\n');
  }

  /// A metric with one sample for each entry.
  template <class Entry, class Number>
  void each(const std::vector<Entry>& entries, Number Entry::* field, std::string_view name,
            std::string_view help) {
    metric(name, name.ends_with("_total") ? "counter" : "gauge", help);
    for (const Entry& entry : entries) {
      sample(labels_of(entry), entry.*field);
    }
  }

  [[nodiscard]] std::string text() && { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

void write(Exposition& out, const std::vector<CallStats>& calls) {
  out.metric("call_seconds", "summary", "The time of the calls that succeeded.");
  for (const CallStats& kind : calls) {
    const std::string labels = labels_of(kind);
    out.sample(labels + R"(,quantile="0.5")", kind.p50);
    out.sample(labels + R"(,quantile="0.9")", kind.p90);
    out.sample(labels + R"(,quantile="0.99")", kind.p99);
    out.sample(labels, kind.seconds, "_sum");
    out.sample(labels, kind.calls, "_count");
  }
  out.each(calls, &CallStats::items, "items_total",
           "Queries, or else rows, of the calls that succeeded.");
  out.each(calls, &CallStats::errors, "errors_total", "Calls that failed.");
}

void write(Exposition& out, const std::vector<MemoryStats>& memory) {
  out.metric("memory_bytes", "gauge", "Memory held on a device.");
  for (const MemoryStats& held : memory) {
    for (const auto& [purpose, bytes] :
         {std::pair("rows", held.rows), std::pair("graphs", held.graphs),
          std::pair("filters", held.filters), std::pair("results", held.results),
          std::pair("scratch", held.scratch), std::pair("pooled", held.pooled)}) {
      out.sample(concat(labels_of(held), ",purpose=\"", purpose, '"'), bytes);
    }
  }
  out.each(memory, &MemoryStats::peak, "memory_peak_bytes", "The most memory that has been held.");
  out.metric("memory_limit_bytes", "gauge", "The configured memory limit.");
  for (const MemoryStats& held : memory) {
    if (held.limit) {
      out.sample(labels_of(held), *held.limit);
    }
  }
  out.each(memory, &MemoryStats::staging, "staging_bytes", "Host memory for transfers.");
  out.each(memory, &MemoryStats::requests, "buffer_requests_total", "Requests for buffers.");
  out.each(memory, &MemoryStats::reused, "buffers_reused_total", "Requests served from the pool.");
}

void write(Exposition& out, const std::vector<RoutingStats>& routing) {
  using Self = RoutingStats;
  out.each(routing, &Self::to_gpu, "routed_to_gpu_total", "Calls that were routed to the GPU.");
  out.each(routing, &Self::to_cpu, "routed_to_cpu_total", "Calls that were routed to the CPU.");
  out.each(routing, &Self::streamed, "streamed_total", "Searches of rows streamed from the host.");
  out.each(routing, &Self::fallbacks, "fallbacks_total", "Calls that the GPU could not answer.");
  out.each(routing, &Self::failures, "device_failures_total", "Failures of the GPU.");
  out.each(routing, &Self::spilled_bytes, "spilled_bytes_total", "Memory moved to the host.");
  out.each(routing, &Self::returned_bytes, "returned_bytes_total", "Memory moved back to the GPU.");
  out.each(routing, &Self::in_use, "device_in_use", "0 while the GPU is disabled after failures.");
}

}  // namespace

std::string Stats::prometheus() const {
  Exposition out;
  write(out, calls);
  write(out, memory);
  write(out, routing);
  return std::move(out).text();
}

}  // namespace nearfield
