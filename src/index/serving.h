// Decides which copies of a corpus's rows answer a call, and turns to the CPU if a GPU fails it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/stopwatch.h"
#include "index/corpus_state.h"
#include "runtime/router.h"

namespace nearfield::index {

/// What a call would like, if the rows have a mirror. By default, the GPU.
struct Wish {
  bool prefers_host = false;
  /// Leaves it to the router, and is given the pieces on the GPU and on the host.
  std::function<runtime::Route(const Piece& on_gpu, const Piece& on_host)> route{};
};

/// What one attempt at a call is to use.
struct Venue {
  Pieces pieces{};
  std::string_view reason{};  ///< It goes on from "on this device because".
  /// The GPU through which flat pieces on the host may be streamed, if any.
  compute::Device* streaming_gpu = nullptr;
};

/// The attempts at one call.
class Attempts {
 public:
  Attempts(const detail::CorpusState& corpus, const Wish& wish, Cancellation& cancellation)
      : corpus_(corpus), wish_(wish), cancellation_(cancellation) {}

  /// It lasts until the next call.
  [[nodiscard]] Venue next();
  void succeeded();
  /// Returns whether there is another way to try.
  [[nodiscard]] bool failed(const DeviceFault& fault);

 private:
  [[nodiscard]] Venue managed_venue();
  [[nodiscard]] compute::Device& gpu() const noexcept { return *corpus_.siting().devices.front(); }

  const detail::CorpusState& corpus_;
  const Wish& wish_;
  Cancellation& cancellation_;
  detail::CorpusState::ArrangementPtr arrangement_;
  std::optional<runtime::Route> route_;
  std::optional<Stopwatch> watch_;
  bool uses_gpu_ = false;
  bool has_made_room_ = false;
  std::string failure_;  ///< Why the GPU is given up on; empty until it is.
};

/// Returns `work(venue)`, which may be called again from the start.
template <class Work>
auto serve(const detail::CorpusState& corpus, const Wish& wish, Cancellation& cancellation,
           const Work& work) {
  for (Attempts attempts(corpus, wish, cancellation);;) {
    try {
      auto result = work(attempts.next());
      attempts.succeeded();
      return result;
    } catch (const DeviceFault& fault) {
      if (!attempts.failed(fault)) {
        throw;
      }
    }
  }
}

/// Returns `make(device)` for the device in front or, if "auto" cannot use that, for the CPU.
template <class Make>
auto on_front_or_cpu(const runtime::Siting& siting, const Make& make) {
  compute::Device& front = siting.front();
  if (!siting.is_managed) {
    return make(front);
  }
  try {
    return make(front);
  } catch (const DeviceFault& fault) {
    runtime::Health(front).failed(fault);
  }
  return make(runtime::cpu_device());
}

/// Whether one piece can take a call as it is: it has every row, and is where the call's device
/// arrays are, if the call has any.
[[nodiscard]] inline bool is_direct(const detail::CorpusState& corpus, Pieces pieces,
                                    bool has_device_arrays) {
  return pieces.size() == 1 &&
         (!has_device_arrays || pieces.front().snapshot->device == corpus.siting().devices.front());
}

}  // namespace nearfield::index
