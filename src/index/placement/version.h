#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "index/segment/shard.h"

namespace nearfield::index {

/// Where a corpus's rows are at one moment. Moving rows makes a new version, as in LevelDB, so a
/// search keeps the one that it started with, and neither waits for the other.
///
/// A corpus on named devices has a shard on each. Under "auto" the first rows are a shard on the
/// GPU and any others a shard on the host; with a graph, all rows are in one of the two.
struct Version {
  /// A version under "auto". Either segment may be null.
  [[nodiscard]] static Version split(SegmentPtr on_gpu, SegmentPtr on_host, SegmentPtr mirror = {});

  /// Under "auto"; null if there is no such shard.
  [[nodiscard]] SegmentPtr on_gpu() const;
  [[nodiscard]] SegmentPtr on_host() const;

  /// The mirror if there is one, and else the shards.
  [[nodiscard]] Shards nearest_to_host() const noexcept { return mirror.empty() ? shards : mirror; }
  [[nodiscard]] std::uint32_t rows() const noexcept;

  /// Moves the GPU's last blocks to the host, until `bytes` are freed. Rows that have a graph or a
  /// mirror all move.
  [[nodiscard]] Version spilled(std::size_t bytes) const;
  /// Moves as many of the host's first blocks to `gpu` as fit into `room`. With a graph, all must.
  [[nodiscard]] Version returned_to(compute::Device& gpu, std::size_t room) const;

  std::vector<Shard> shards{};  ///< At least one. Each row is in exactly one.
  /// None, or a copy on the host of a small corpus that is all on the GPU. It answers the searches
  /// at which the CPU is quicker. Its graph may lag behind the GPU's.
  std::vector<Shard> mirror{};
};

using VersionPtr = std::shared_ptr<const Version>;

/// Rows that take more bytes than this get no mirror: the CPU would not win a search of them.
inline constexpr std::size_t kMirrorLimit = std::size_t{256} << 20;
/// Overrides kMirrorLimit, for tests.
void set_mirror_limit(std::size_t bytes) noexcept;

/// Copies a GPU's segment to the host, or returns null if it is past the limit. `graph` is an
/// earlier mirror's, or empty; it is kept while copying the GPU's would cost more than its lag
/// does.
[[nodiscard]] SegmentPtr make_mirror(const Segment& on_gpu, compute::Graph graph,
                                     Cancellation& cancellation);

}  // namespace nearfield::index
