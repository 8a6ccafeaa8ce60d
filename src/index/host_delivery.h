#pragma once

#include <cstddef>
#include <functional>

#include "index/corpus_state.h"
#include "index/request.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Takes results that the host works out to where the caller wants them, which may be a GPU.
class HostDelivery {
 public:
  /// Writes the results of `count` queries, from `first` on, to host memory.
  using Rank = std::function<void(std::size_t first, std::size_t count, const compute::Results&)>;

  static constexpr std::size_t kStepBytes = 4 * runtime::kStepBytes;

  /// How many queries, with k rows each, fit into one step's memory.
  [[nodiscard]] static std::size_t step_size(const compute::RowFormat& format, std::size_t k,
                                             std::size_t bytes = kStepBytes);

  HostDelivery(const detail::CorpusState& corpus, const Request& request,
               Cancellation& cancellation);

  [[nodiscard]] runtime::Call& call() noexcept { return call_; }
  [[nodiscard]] Location location() const noexcept { return location_; }

  /// Ranks all of the request's queries, `step` at a time. The plan is left to the caller.
  [[nodiscard]] Neighbors run(std::size_t k, std::size_t step, const Rank& rank);

 private:
  const Request& request_;
  std::size_t count_;
  compute::Device& front_;
  Location location_;
  runtime::Call call_;
};

}  // namespace nearfield::index
