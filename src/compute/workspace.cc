#include "compute/workspace.h"

#include <algorithm>

#include "base/portable.h"

namespace nearfield::compute {
namespace {

constexpr std::size_t kAlignment = 256;
// Room for the small buffers that follow a large one, so that each does not force a reallocation.
constexpr std::size_t kHeadroom = std::size_t{64} << 10;

}  // namespace

std::size_t Workspace::size_for(std::size_t size) noexcept {
  const std::size_t aligned = round_up(size, kAlignment);
  return Allocator::rounded(aligned + aligned / 16 + kHeadroom);
}

std::size_t Workspace::affordable(std::size_t wanted) const noexcept {
  constexpr std::size_t kAlwaysAffordable = std::size_t{64} << 10;
  const std::size_t spare = memory_.size() - std::min(top_, memory_.size());
  if (wanted <= std::max(spare, kAlwaysAffordable)) {
    return wanted;
  }
  // Leave some of the spare room, or the small buffers that follow would force a reallocation in
  // every call.
  return std::min(wanted,
                  std::max({spare - spare / 4, allocator_.available() / 4, kAlwaysAffordable}));
}

Buffer Workspace::take_bytes(std::size_t size) {
  const std::size_t end = top_ + round_up(size, kAlignment);
  if (!memory_ || end > memory_.size()) {
    // Buffers taken earlier keep the old memory alive. Their part of the new one stays unused
    // until the next call, which then fits whole.
    memory_ = {};
    memory_ = allocator_.allocate(size_for(end), memory_kind_);
  }
  Buffer taken = memory_.slice(top_, size);
  top_ = end;
  return taken;
}

}  // namespace nearfield::compute
