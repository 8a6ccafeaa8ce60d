#include "index/arrangement.h"

#include <atomic>
#include <utility>

namespace nearfield::index {
namespace {

constinit std::atomic<std::size_t> mirror_limit{kMirrorLimit};

}  // namespace

Arrangement Arrangement::managed(SnapshotPtr on_gpu, SnapshotPtr on_host, SnapshotPtr mirror) {
  Arrangement arrangement;
  const std::uint32_t split = on_gpu ? on_gpu->rows() : 0;
  if (on_gpu && (split > 0 || !on_host)) {
    arrangement.pieces.push_back({std::move(on_gpu), RowMap(0, split)});
  }
  if (on_host) {
    const std::uint32_t rows = on_host->rows();
    arrangement.pieces.push_back({std::move(on_host), RowMap(split, rows)});
  }
  if (mirror) {
    arrangement.mirror.push_back({std::move(mirror), RowMap(0, split)});
  }
  return arrangement;
}

SnapshotPtr Arrangement::on_gpu() const {
  return !pieces.front().snapshot->device->is_cpu() ? pieces.front().snapshot : nullptr;
}

SnapshotPtr Arrangement::on_host() const {
  return pieces.back().snapshot->device->is_cpu() ? pieces.back().snapshot : nullptr;
}

bool deserves_mirror(const detail::Snapshot& snapshot) noexcept {
  return snapshot.rows() * snapshot.format().padded_bytes() <= mirror_limit;
}

void set_mirror_limit(std::size_t bytes) noexcept { mirror_limit = bytes; }

}  // namespace nearfield::index
