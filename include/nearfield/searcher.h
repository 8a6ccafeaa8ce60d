#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "nearfield/array.h"
#include "nearfield/matrix_view.h"
#include "nearfield/profile.h"
#include "nearfield/search.h"
#include "nearfield/types.h"

namespace nearfield {

namespace detail {
class SearcherImpl;
}  // namespace detail

struct SearcherOptions {
  /// The stream to run on. By default the searcher makes one of its own.
  std::optional<Stream> stream{};
  ScanConfig config{};
};

struct MeasureOptions {
  std::size_t repeats = 20;  ///< The runs that each median is taken over.
  Interrupt interrupt{};
  Timeout timeout{};
};

struct TuneOptions {
  Interrupt interrupt{};
  Timeout timeout{};
};

/// The bytes of a searcher's workspace.
struct SearcherMemory {
  std::size_t device = 0;  ///< On the GPU; 0 on the CPU.
  std::size_t host = 0;    ///< Pinned host memory, for transfers to and from a GPU.
};

/// Searches one corpus with a stream and a workspace of its own. After the first search of a given
/// shape, further ones with `out` allocate no buffers. For one thread at a time.
class Searcher {
 public:
  Searcher(Searcher&&) noexcept;
  Searcher& operator=(Searcher&&) noexcept;
  Searcher(const Searcher&) = delete;
  Searcher& operator=(const Searcher&) = delete;
  ~Searcher();

  /// As Corpus::search, on this searcher's stream unless the options name another.
  Neighbors search(const MatrixView& queries, std::size_t k = 10,
                   const SearchOptions& options = {});

  /// Profiles a search: returns its median times, a report on its kernels, and its bottleneck. All
  /// the rows must be on one device.
  [[nodiscard]] Measurement measure(const MatrixView& queries, std::size_t k = 10,
                                    const MeasureOptions& options = {});

  /// Times the scan for one query under each ScanConfig that the device offers, and keeps the
  /// fastest. Returns the trials, fastest first.
  std::vector<Trial> tune(std::size_t k = 10, const TuneOptions& options = {});

  [[nodiscard]] SearcherMemory memory() const noexcept;
  [[nodiscard]] ScanConfig config() const noexcept;
  [[nodiscard]] Stream stream() const noexcept;

 private:
  friend detail::Access;
  explicit Searcher(std::unique_ptr<detail::SearcherImpl> impl);

  std::unique_ptr<detail::SearcherImpl> impl_;
};

}  // namespace nearfield
