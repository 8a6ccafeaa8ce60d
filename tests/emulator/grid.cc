// A block runs in turns. In a warp's turn each of its lanes runs alone, up to its next vote,
// shuffle, barrier or exit, and then hands over directly to the next lane. Chance orders the lanes,
// and decides how far one warp gets ahead of the others, so a missing barrier changes results.
#include "emulator/grid.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "emulator/chance.h"
#include "emulator/fiber.h"

namespace nearfield::emulator {
namespace {

constexpr unsigned kMostThreads = 1'024;
constexpr unsigned kLeastLanes = 32;
constexpr unsigned kMostLanes = 64;

/// Where a thread has stopped.
struct Stop {
  enum class Kind : std::uint8_t { kWarp, kBlock, kExit };

  Kind kind = Kind::kExit;
  Site site{};

  bool operator==(const Stop& other) const {
    return kind == other.kind && site.line() == other.site.line();
  }

  [[nodiscard]] std::string describe() const {
    if (kind == Kind::kExit) {
      return "has returned";
    }
    return concat("waits for its ", kind == Kind::kWarp ? "warp" : "block", " at ",
                  site.file_name(), ":", site.line());
  }
};

struct DeferredWrite {
  void* to;
  std::array<std::byte, 16> value;
  unsigned group;
};

struct Thread {
  Fiber fiber;
  Stop stop;
  std::vector<DeferredWrite> writes;
  unsigned closed_groups = 0;
};

/// What the lanes bring to one meeting.
struct Meeting {
  std::uint64_t votes = 0;
  std::array<std::uint64_t, kMostLanes> values{};
  std::array<Parcel, kMostLanes> parcels{};
};

struct Warp {
  /// The first lanes of a turn go on to the next meeting while others have yet to read the last.
  std::array<Meeting, 2> meetings{};
  unsigned turns = 0;
};

class Block {
 public:
  void run(const Kernel& kernel, const void* args) {
    kernel_ = kernel;
    args_ = args;
    for (Thread& thread : threads()) {
      thread.fiber.restart(run_thread);
      thread.writes.clear();
    }
    // Vary the schedule, from warps in lockstep to each running as far as it can.
    patience_ = std::array{1U, 8U, 1U << 30, 1U << 30}.at(choose(4));
    do {
      any_at_last_barrier_ = std::exchange(any_at_barrier_, false);
      run_to_barrier();
      require_same_stop(0, position.grid.threads, kernel_.warp_size);
    } while (threads_[0].stop.kind == Stop::Kind::kBlock);
  }

  [[nodiscard]] Thread& running() { return threads_[position.thread]; }
  [[nodiscard]] unsigned lane() const { return position.thread - first_thread_; }
  [[nodiscard]] unsigned warp_size() const { return kernel_.warp_size; }
  [[nodiscard]] Meeting& meeting() const { return *meeting_; }

  bool meet_block(bool condition, Site site) {
    any_at_barrier_ = any_at_barrier_ || condition;
    stop_at({Stop::Kind::kBlock, site});
    return any_at_last_barrier_;
  }

  /// Suspends the running thread until its warp's next turn.
  void stop_at(Stop stop) {
    Thread& thread = running();
    thread.stop = stop;
    if (--lanes_left_ == 0) {
      thread.fiber.switch_to(scheduler_);
      return;
    }
    position.thread = first_thread_ + ((lane() + lane_step_) & (warp_size() - 1));
    thread.fiber.switch_to(running().fiber);
  }

  static Block& instance() {
    static Block block;
    return block;
  }

 private:
  static void run_thread() {
    Block& block = instance();
    block.kernel_.run(block.args_);
    block.stop_at({});
  }

  [[nodiscard]] std::span<Thread> threads() {
    return std::span(threads_).first(position.grid.threads);
  }

  /// Gives turns until no warp can go on by itself.
  void run_to_barrier() {
    std::array<unsigned, kMostThreads / kLeastLanes> ready{};
    unsigned count = position.grid.threads / warp_size();
    std::iota(ready.begin(), ready.end(), 0);
    while (count > 0) {
      unsigned& warp = ready[choose(count)];
      bool can_go_on = true;
      for (unsigned turn = 0; turn < patience_ && can_go_on; ++turn) {
        can_go_on = give_turn(warp) == Stop::Kind::kWarp;
      }
      if (!can_go_on) {
        warp = ready[--count];
      }
    }
  }

  Stop::Kind give_turn(unsigned index) {
    Warp& warp = warps_[index];
    meeting_ = &warp.meetings[++warp.turns % 2];
    meeting_->votes = 0;
    first_thread_ = index * warp_size();
    lanes_left_ = warp_size();
    lane_step_ = choose(warp_size()) | 1U;  // An odd step visits every lane.
    position.thread = first_thread_ + choose(warp_size());
    scheduler_.switch_to(running().fiber);
    require_same_stop(first_thread_, first_thread_ + warp_size(), 1);
    return threads_[first_thread_].stop.kind;
  }

  void require_same_stop(unsigned first, unsigned end, unsigned step) {
    for (unsigned other = first + step; other < end; other += step) {
      if (threads_[other].stop != threads_[first].stop) {
        for (Thread& thread : threads()) {
          thread.fiber.abandon();
        }
        fail(ErrorCode::kDeviceError, "the kernel ", position.grid.name, " diverges in block ",
             position.block, ": thread ", first, " ", threads_[first].stop.describe(),
             ", but thread ", other, " ", threads_[other].stop.describe());
      }
    }
  }

  Kernel kernel_;
  const void* args_ = nullptr;
  Fiber scheduler_;
  std::array<Thread, kMostThreads> threads_;
  std::array<Warp, kMostThreads / kLeastLanes> warps_;
  unsigned patience_ = 1;  ///< The turns that a warp may have in a row.
  bool any_at_barrier_ = false;
  bool any_at_last_barrier_ = false;

  // The turn in progress.
  Meeting* meeting_ = nullptr;
  unsigned first_thread_ = 0;
  unsigned lanes_left_ = 0;
  unsigned lane_step_ = 1;
};

/// Heap memory of exactly the size that was asked for, so that AddressSanitizer guards its ends.
class SharedMemory {
 public:
  explicit SharedMemory(std::size_t size)
      : data_(static_cast<std::byte*>(::operator new(size, kAlignment))) {}
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory() { ::operator delete(data_, kAlignment); }

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  static constexpr std::align_val_t kAlignment{1'024};

  std::byte* data_;
};

}  // namespace

void run(const Kernel& kernel, const Grid& grid, const void* args) {
  if (grid.blocks == 0 || grid.threads == 0 || grid.threads > kMostThreads ||
      grid.threads % kernel.warp_size != 0) {
    fail(ErrorCode::kDeviceError, "the kernel ", grid.name, " cannot run as ", grid.blocks,
         " blocks of ", grid.threads, " threads");
  }
  std::vector<unsigned> order(grid.blocks);
  for (unsigned block = 0; block < grid.blocks; ++block) {
    order[block] = block;
    std::swap(order[block], order[choose(block + 1)]);
  }
  const SharedMemory shared(grid.shared_memory);
  for (const unsigned block : order) {
    std::memset(shared.data(), choose_poison(), grid.shared_memory);
    position = {.block = block, .grid = grid, .shared_memory = shared.data()};
    Block::instance().run(kernel, args);
  }
}

bool meet_block(bool condition, Site site) { return Block::instance().meet_block(condition, site); }

std::uint64_t vote(bool condition, Site site) {
  Block& block = Block::instance();
  Meeting& meeting = block.meeting();
  meeting.votes |= (condition ? std::uint64_t{1} : 0) << block.lane();
  block.stop_at({Stop::Kind::kWarp, site});
  return meeting.votes;
}

const Parcel* exchange(const void* value, std::size_t size, Site site) {
  Block& block = Block::instance();
  Meeting& meeting = block.meeting();
  std::memcpy(&meeting.parcels[block.lane()], value, size);
  block.stop_at({Stop::Kind::kWarp, site});
  return meeting.parcels.data();
}

std::uint64_t read_lane(std::uint64_t value, unsigned lane, Site site) {
  Block& block = Block::instance();
  Meeting& meeting = block.meeting();
  meeting.values[block.lane()] = value;
  block.stop_at({Stop::Kind::kWarp, site});
  // A lane's number wraps around, as it does on a GPU.
  return meeting.values[lane & (block.warp_size() - 1)];
}

void defer_write(void* to, const std::array<std::byte, 16>& value) {
  Thread& thread = Block::instance().running();
  thread.writes.push_back({to, value, thread.closed_groups});
}

void close_write_group() { ++Block::instance().running().closed_groups; }

void await_writes(unsigned pending_groups) {
  Thread& thread = Block::instance().running();
  std::erase_if(thread.writes, [&](const DeferredWrite& write) {
    const bool is_due = thread.closed_groups - write.group > pending_groups;
    if (is_due) {
      std::memcpy(write.to, write.value.data(), write.value.size());
    }
    return is_due;
  });
}

}  // namespace nearfield::emulator
