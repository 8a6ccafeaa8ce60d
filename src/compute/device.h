// What a back end implements: memory, queues and a few operations. Index logic is written once,
// on top of these.
#pragma once

#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "base/errors.h"
#include "compute/allocator.h"
#include "compute/buffer.h"
#include "compute/event.h"
#include "compute/graph_operations.h"
#include "compute/operations.h"
#include "compute/row_table.h"
#include "compute/workspace.h"
#include "nearfield/devices.h"
#include "nearfield/profile.h"

namespace nearfield::compute {

/// What the caller lends to an operation.
struct Context {
  Workspace& workspace;  ///< In MemoryKind::kDevice, and used with this queue alone.
  Cancellation& cancellation;
};

/// Runs work in the order it is given. A call may return before its work is done, and the caller
/// keeps borrowed memory alive until then. For one thread at a time.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Puts later work on the caller's stream or, given none, on the queue's own. This does not
  /// order it after earlier work: wait for an event from before.
  virtual void use_stream(std::optional<Stream> stream) = 0;
  [[nodiscard]] virtual Stream stream() const noexcept = 0;

  /// Device memory that the queue holds for itself.
  [[nodiscard]] virtual std::size_t overhead() const noexcept { return 0; }

  /// Returns an event that follows the work enqueued so far.
  [[nodiscard]] virtual EventPtr record() = 0;

  /// Blocks the host until the work so far is done. If `cancellation` throws, the work goes on.
  virtual void finish(Cancellation& cancellation) = 0;

  /// Copies all of `from` to the start of `to`. Either may be ordinary host memory, in which case
  /// the call may block.
  virtual void copy(const Buffer& to, const Buffer& from) = 0;
  virtual void fill(const Buffer& buffer, std::uint8_t byte) = 0;

  virtual void encode(const EncodeArgs& args, Context context) = 0;
  virtual void quantize(const QuantizeArgs& args, Context context) = 0;
  /// Only a device that `reads_sketches` has this one.
  virtual void sketch(const SketchArgs& /*args*/, Context /*context*/) {
    refuse("this device makes no sketches");
  }
  virtual void decode(const DecodeArgs& args, Context context) = 0;
  virtual void scan(const ScanArgs& args, Context context) = 0;
  virtual void score(const ScoreArgs& args, Context context) = 0;
  /// Only a device that `has_maxsim` has this one.
  virtual void maxsim(const MaxSimArgs& /*args*/, Context /*context*/) {
    refuse("this device has no kernel for MaxSim");
  }
  virtual void select(const SelectArgs& args, Context context) = 0;
  virtual void mask(const MaskArgs& args, Context context) = 0;
  virtual void list(const ListArgs& args, Context context) = 0;

  virtual void walk(const WalkArgs& args, Context context) = 0;
  virtual void probe(const ProbeArgs& args, Context context) = 0;
  virtual void link(const LinkArgs& args, Context context) = 0;
  /// Only the CPU has this one. A GPU builds another graph quickly enough.
  virtual void mend(const MendArgs& /*args*/, Context /*context*/) {
    refuse("only the CPU mends a graph");
  }
  virtual void spread(const SpreadArgs& args, Context context) = 0;
  virtual void splice(const SpliceArgs& args, Context context) = 0;

  /// Reads every row as a one-query scan does, but computes nothing. Its time is the limit on that
  /// scan's speed.
  virtual void read(const RowTable& table, const ScanConfig& config, Context context) = 0;

  /// Runs `work`, waits for it, and reports on the kernels that it put on this queue.
  [[nodiscard]] virtual std::vector<KernelReport> profile(const std::function<void()>& work) = 0;
};

/// A device's rough speeds, from which the planner chooses how to search.
struct Speeds {
  double read_bytes = 0;          ///< Bytes per second, for rows that are scored directly.
  double product_terms = 0;       ///< Multiply-adds per second in a GEMM.
  double walk_bytes = 0;          ///< Bytes per second, for the scattered reads of one graph walk.
  double walks = 0;               ///< How many walks run at that speed at once.
  double walk_delay = 0;          ///< Seconds that even the shortest walk takes.
  double masked_rows = HUGE_VAL;  ///< Rows per second that a direct scan skips for a filter.
  std::size_t widest_walk = kMaxRows;  ///< The greatest `ef` that a search can have.
  double most_detours = HUGE_VAL;      ///< The most ineligible rows that a walk can queue.
  bool product_skips_masked_rows = false;
  double f32_product_share = 1;  ///< The fraction of `product_terms` that f32 rows reach.
  double gathered_bytes = 0;     ///< The most bytes of rows that a scan gathers for a sparse mask.

  [[nodiscard]] double product_terms_for(Storage storage) const noexcept {
    return storage == Storage::kF32 ? f32_product_share * product_terms : product_terms;
  }
};

/// Thread-safe. A device lives as long as the process.
class Device : private MemorySource {
 public:
  /// `location` is where the caller's arrays must be for the device to read them in place.
  Device(std::string id, Location location)
      : id_(std::move(id)),
        location_(location),
        number_(id_ == "cpu" ? 0 : ++gpus_made),
        allocator_(*this) {}

  [[nodiscard]] const std::string& id() const noexcept { return id_; }
  [[nodiscard]] Location location() const noexcept { return location_; }
  /// 0 for the CPU, and a small, unique number for each other device.
  [[nodiscard]] std::size_t number() const noexcept { return number_; }
  [[nodiscard]] bool is_cpu() const noexcept { return number_ == 0; }
  [[nodiscard]] Allocator& allocator() noexcept { return allocator_; }

  /// Does not start the device.
  [[nodiscard]] virtual DeviceInfo info() const = 0;

  /// Initialises the device, if that is not yet done. Throws DeviceFault if it is full, failing or
  /// reserved for another process; a later call may then succeed. Throws a plain kDeviceError if
  /// this back end can never use it.
  virtual void start() {}

  /// Whether it is the calling thread's current GPU, as cudaSetDevice or hipSetDevice sets it.
  [[nodiscard]] virtual bool is_current() const { return false; }
  /// Which setting of the user's environment hides the device; empty if it is visible. A hidden
  /// device is used only if its id is given.
  [[nodiscard]] virtual std::string why_hidden() const { return {}; }
  /// Whether the device is a software driver, which emulates a GPU on the CPU.
  [[nodiscard]] virtual bool is_software() const noexcept { return false; }
  /// Whether it reads staging memory as fast as its own, so that inputs need no further copy.
  [[nodiscard]] virtual bool has_unified_memory() const noexcept { return false; }
  [[nodiscard]] virtual bool can_hold(Storage /*storage*/) const noexcept { return true; }
  /// Whether its scans and walks are quicker for a table's sketch.
  [[nodiscard]] virtual bool reads_sketches() const noexcept { return false; }
  [[nodiscard]] virtual bool has_maxsim() const noexcept { return false; }
  [[nodiscard]] virtual std::size_t largest_allocation() const noexcept { return kNoLimit; }

  [[nodiscard]] virtual std::unique_ptr<Queue> make_queue() = 0;

  /// Makes a searchable table of blocks. It is ready once `queue` has run the work of this call.
  [[nodiscard]] virtual std::shared_ptr<const RowTable> make_table(RowFormat format,
                                                                   std::vector<Block> blocks,
                                                                   Queue& queue) = 0;

  [[nodiscard]] virtual Speeds speeds() const = 0;

  /// The scan configurations that are worth trying on this device: at least one.
  [[nodiscard]] virtual std::vector<ScanConfig> scan_configs() const = 0;

  /// Page-locks host memory for as long as the result lives, so that copies from it run at full
  /// speed and overlap other work. A back end may do nothing.
  [[nodiscard]] virtual std::shared_ptr<const void> pin(const Buffer& /*memory*/) { return {}; }

  using MemorySource::fence;

  /// Blocks until all work on the device is done, whoever enqueued it.
  virtual void synchronize() noexcept = 0;

 private:
  static inline std::atomic<std::size_t> gpus_made{0};

  std::string id_;
  Location location_;
  std::size_t number_;
  Allocator allocator_;
};

/// What a back end finds on this machine.
struct Discovery {
  std::vector<std::unique_ptr<Device>> devices{};  ///< Best first.
  std::string reason{};                            ///< Why there are none, or why one is left out.
};

}  // namespace nearfield::compute
