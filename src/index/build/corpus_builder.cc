#include "index/build/corpus_builder.h"

#include <algorithm>
#include <utility>

#include "index/arrays/checks.h"
#include "index/build/memory.h"
#include "index/hnsw/graph.h"
#include "index/quantize/training.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

/// Rows spill a block at a time, so a block takes at most this fraction of the GPU's memory.
constexpr std::size_t kLeastBlocks = 16;
constexpr std::size_t kSmallestBlockBytes = std::size_t{16} << 10;

bool builds_alike(std::optional<Hnsw> one, const std::optional<Hnsw>& other) {
  if (one && other) {
    one->ef_search = other->ef_search;
  }
  return one == other;
}

}  // namespace

CorpusBuilder::CorpusBuilder(CorpusSettings settings, Options options, Cancellation& cancellation,
                             VersionPtr base)
    : settings_(std::move(settings)),
      options_(std::move(options)),
      cancellation_(cancellation),
      base_rows_(base ? base->rows() : 0) {
  check_row_count(options_.total);
  if (settings_.keeps_originals()) {
    start_originals(nullptr);
  } else {
    start_shards(std::move(base), options_.total, options_.were_stored);
  }
}

CorpusBuilder::CorpusBuilder(const CorpusImpl& base, Options options, Cancellation& cancellation)
    : settings_(base.settings()),
      options_(std::move(options)),
      cancellation_(cancellation),
      base_(&base),
      base_rows_(base.rows) {
  check_row_count(options_.total);
  // The builder holds the base's version, whose sketch could then not make way for the new rows.
  base.placement.drop_sketches_to_fit(shard_bytes(settings_, options_.total));
  VersionPtr rows =
      base.most_exact().placement.version_for_use(cancellation, Placement::Verifying::kByCaller);
  if (base.originals) {
    start_originals(std::move(rows));
  } else {
    start_shards(std::move(rows), options_.total, options_.were_stored);
  }
}

void CorpusBuilder::append(const MatrixView& vectors) {
  if (!settings_.format.is_coded() || !segment_options_.were_stored) {
    check_vectors(vectors, settings_.format, "row", appended_);
  }
  const std::size_t rows = base_rows_ + appended_ + vectors.rows;
  check_row_count(std::max(vectors.rows, rows));
  if (originals_ && settings_.quantized->originals == Originals::kNone &&
      is_enough_to_train(rows)) {
    const Version dropped = std::exchange(originals_, nullptr)->finish_version();
    update_codebook(dropped.shards, vectors, rows);
    quantize(dropped.shards, options_.total > 0 ? base_rows_ + options_.total : 0, nullptr);
  }
  if (originals_) {
    originals_->append(vectors);
  } else {
    store(vectors, appended_, "store", options_.total);
  }
  appended_ += vectors.rows;
}

bool CorpusBuilder::can_adopt() const noexcept {
  const std::vector<compute::Device*>& devices = settings_.devices.devices;
  return !originals_ && devices.size() == 1 && devices.front()->is_cpu();
}

void CorpusBuilder::adopt(compute::Block block, std::span<const compute::Factors> factors,
                          RowVerifier verifier) {
  const std::uint32_t count = block.rows;
  check_row_count(stored_ + count);
  shards_.front().segment->adopt(std::move(block), factors, std::move(verifier), appended_);
  shards_.front().rows.append(static_cast<std::uint32_t>(stored_), count);
  stored_ += count;
  appended_ += count;
}

void CorpusBuilder::take_graphs(const Version& linked) {
  for (std::size_t i = 0; i < graph_sources_.size(); ++i) {
    graph_sources_[i] = linked.shards[i].segment;
  }
  mirror_source_ = linked.mirror.empty() ? nullptr : linked.mirror.front().segment;
}

Corpus CorpusBuilder::finish() {
  std::shared_ptr<const CorpusImpl> originals;
  if (originals_) {
    originals = make_originals(settings_, originals_->finish_version());
    const Placement::Options placing{.verifying = Placement::Verifying::kByCaller};
    originals->placement.run(placing, cancellation_, [&](const Placement::Attempt& attempt) {
      update_codebook(attempt.shards, {}, originals->rows);
      quantize(attempt.shards, originals->rows, "encode");
      return true;
    });
  }
  Version version = finish_version();
  return make_corpus(std::move(settings_), std::move(version), std::move(originals));
}

Version CorpusBuilder::finish_version() {
  Version version;
  if (settings_.devices.is_auto_gpu) {
    version = finish_under_auto();
  } else {
    for (auto& [segment, rows] : shards_) {
      const SeedGraph seed = seed_for(version.shards.size());
      version.shards.push_back(
          {segment->finish(settings_.hnsw, seed, options_.progress), std::move(rows)});
    }
  }
  runtime::Operation::runs_on(*version.shards.front().segment->device);
  return version;
}

void CorpusBuilder::start_shards(VersionPtr base, std::size_t total, bool were_stored) {
  const std::vector<compute::Device*>& devices = settings_.devices.devices;
  runtime::Operation::runs_on(*devices.front());
  base_version_ = std::move(base);
  segment_options_ = {.stream = options_.stream,
                      .were_stored = were_stored,
                      .will_be_quantized = options_.will_be_quantized,
                      .linking = options_.linking};
  stored_ = base_version_ ? base_version_->rows() : 0;
  final_rows_ = stored_ + total;
  is_bulk_load_ = stored_ == 0 && total > 0;
  if (settings_.devices.is_auto_gpu) {
    start_under_auto();
    return;
  }
  const bool is_even = devices.size() == 1 || stored_ == 0;
  graph_sources_.clear();
  current_ = 0;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Shard old = base_version_ ? base_version_->shards[i] : Shard{};
    add_shard(*devices[i], old, is_even ? ceil_div(total, devices.size()) : 0);
    graph_sources_.push_back(old.segment);
    if (stored_ > 0 &&
        old.rows.to_local(static_cast<std::uint32_t>(stored_ - 1)) != compute::kNoRow) {
      current_ = i;
    }
  }
  check_budget(settings_, is_bulk_load_ ? total : 0);
}

void CorpusBuilder::add_shard(compute::Device& device, const Shard& base,
                              std::size_t expected_rows) {
  SegmentBuilder::Options options = segment_options_;
  options.expected_rows = expected_rows;
  options.leaves_room = settings_.devices.is_auto_gpu && !device.is_cpu();
  ShardBuilder& shard = shards_.emplace_back();
  shard.segment.emplace(device, settings_.format, base.segment.get(), options, cancellation_);
  shard.rows = base.rows;
}

void CorpusBuilder::store(const MatrixView& vectors, std::size_t input_row, const char* stage,
                          std::size_t total) {
  SegmentBuilder::Report report;
  if (options_.progress && stage != nullptr) {
    report = [&](std::size_t end) { options_.progress(stage, end, total); };
  }
  const bool is_auto = settings_.devices.is_auto_gpu;
  std::size_t done = is_auto ? store_on_gpu(vectors, input_row, report) : 0;
  stored_ += done;
  while (done < vectors.rows) {
    const std::size_t count = is_auto ? vectors.rows - done : next_share(vectors.rows - done);
    SegmentBuilder& segment = is_auto ? on_host() : *shards_[current_].segment;
    segment.append(vectors.slice(done, count), input_row + done, report);
    if (!is_auto) {
      shards_[current_].rows.append(static_cast<std::uint32_t>(stored_),
                                    static_cast<std::uint32_t>(count));
    }
    stored_ += count;
    done += count;
  }
}

// Rows keep going to one shard until it is well ahead of the others, so that a RowMap has few runs.
std::size_t CorpusBuilder::next_share(std::size_t left) {
  const std::size_t even = ceil_div(std::max(stored_ + left, final_rows_), shards_.size());
  const std::size_t most = is_bulk_load_ ? even : even + even / 8 + 1;
  const auto size = [](const ShardBuilder& shard) { return shard.rows.size(); };
  if (size(shards_[current_]) >= most) {
    current_ = std::ranges::min_element(shards_, {}, size) - shards_.begin();
  }
  return std::min(left, most - size(shards_[current_]));
}

SeedGraph CorpusBuilder::seed_for(std::size_t device) const {
  if (offered_ && graph_sources_.size() == 1) {
    return *offered_;
  }
  const SegmentPtr& base = graph_sources_[device];
  return base && builds_alike(settings_.hnsw, base->hnsw) ? SeedGraph{base->graph, base->device}
                                                          : SeedGraph{};
}

SegmentBuilder* CorpusBuilder::on_gpu() {
  SegmentBuilder& first = *shards_.front().segment;
  return first.device().is_cpu() ? nullptr : &first;
}

SegmentBuilder& CorpusBuilder::on_host() {
  if (shards_.empty() || !shards_.back().segment->device().is_cpu()) {
    add_shard(runtime::cpu_device(), {}, final_rows_ - std::min(stored_, final_rows_));
  }
  return *shards_.back().segment;
}

void CorpusBuilder::start_under_auto() {
  const bool is_in_use = runtime::Health(gpu()).is_in_use();
  if (is_in_use) {
    segment_options_.most_block_bytes =
        std::max(gpu().allocator().capacity() / kLeastBlocks, kSmallestBlockBytes);
  }
  SegmentPtr gpu_base;
  SegmentPtr host_base;
  if (base_version_ && !is_in_use && !base_version_->mirror.empty()) {
    host_base = base_version_->mirror.front().segment;
  } else if (base_version_) {
    gpu_base = base_version_->on_gpu();
    host_base = base_version_->on_host();
  }
  graph_sources_ = {gpu_base ? gpu_base : host_base};
  mirror_source_ = base_version_ && !base_version_->mirror.empty()
                       ? base_version_->mirror.front().segment
                       : nullptr;
  const std::size_t total = final_rows_ - stored_;
  // A graph that can never fit must not push other corpora off the GPU before it finds that out.
  const bool avoids_gpu =
      is_in_use && is_bulk_load_ && settings_.hnsw &&
      shard_bytes(settings_, total) + runtime::headroom(gpu()) > gpu().allocator().capacity();
  if (!avoids_gpu && (gpu_base || (is_in_use && !host_base))) {
    add_shard(gpu(), {gpu_base}, total);
  }
  if (host_base || shards_.empty()) {
    add_shard(runtime::cpu_device(), {host_base}, total);
  }
}

std::size_t CorpusBuilder::store_on_gpu(const MatrixView& vectors, std::size_t input_row,
                                        const SegmentBuilder::Report& report) {
  if (shards_.size() > 1 || on_gpu() == nullptr) {
    return 0;  // Rows stay in order, so none follows the host's onto the GPU.
  }
  const Blocks stored = on_gpu()->blocks();
  try {
    return on_gpu()->append(vectors, input_row, report);
  } catch (const DeviceFault& fault) {
    leave_gpu(stored, &fault);
    return 0;
  }
}

void CorpusBuilder::leave_gpu(const Blocks& stored, const DeviceFault* fault) {
  runtime::RoutingCounts& counts = runtime::routing_counts(gpu());
  if (fault != nullptr) {
    runtime::Health(gpu()).failed(*fault);
    ++counts.fallbacks;
  }
  const Blocks copies = read_from_gpu(gpu(), [&] {
    return copy_blocks(stored, settings_.format, runtime::cpu_device(), cancellation_);
  });
  counts.spilled_bytes += allocated_bytes(stored);
  on_host().prepend(copies);
  shards_.pop_front();
}

Version CorpusBuilder::finish_under_auto() {
  SeedGraph seed = seed_for(0);
  if (shards_.size() > 1 && (settings_.hnsw || on_gpu()->blocks().empty())) {
    leave_gpu(on_gpu()->blocks());
  }
  SegmentPtr first;
  if (on_gpu() != nullptr) {
    const Blocks stored = on_gpu()->blocks();
    try {
      first = on_gpu()->finish(settings_.hnsw, seed, options_.progress);
      if (shards_.size() == 1) {
        const bool extends_mirror = mirror_source_ && !offered_ && seed.graph.memory;
        const compute::Graph mirrored = extends_mirror ? mirror_source_->graph : compute::Graph{};
        return Version::split(first, nullptr, make_mirror(*first, mirrored, cancellation_));
      }
    } catch (const DeviceFault& fault) {
      first = nullptr;
      leave_gpu(stored, &fault);
    }
  }
  if (seed.graph.memory) {
    compute::Device& cpu = runtime::cpu_device();
    seed.graph = read_from_gpu(
        gpu(), [&] { return move_graph(seed.graph, *seed.device, cpu, cancellation_); });
    seed.device = &cpu;
  }
  return Version::split(first, on_host().finish(settings_.hnsw, seed, options_.progress));
}

void CorpusBuilder::start_originals(VersionPtr base) {
  Options options = options_;
  options.will_be_quantized = true;
  if (settings_.quantized->originals == Originals::kNone &&
      is_enough_to_train(base_rows_ + options.total)) {
    options.total = 0;  // Reserve no memory for rows that will not be kept.
  }
  originals_ = std::make_unique<CorpusBuilder>(settings_.for_originals(), std::move(options),
                                               cancellation_, std::move(base));
}

void CorpusBuilder::update_codebook(Shards originals, const MatrixView& more, std::size_t count) {
  compute::RowFormat& format = settings_.format;
  const auto sample = [&](std::size_t first_rows) {
    return Sample(format, originals, more, first_rows, options_.stream, cancellation_);
  };
  const auto train = [&](const Sample& all) {
    format.codebook = on_gpu_or_cpu(settings_.devices, [&](compute::Device& device) {
      return train_codebook(device, format, all, /*drops_originals=*/!originals_, cancellation_);
    });
    base_ = nullptr;
  };
  const compute::Codebook* old = format.codebook.get();
  const bool if_due = options_.training == Training::kIfDue;
  if (!originals_ || old == nullptr || options_.training == Training::kAlways ||
      (if_due && is_outgrown(*old, count))) {
    train(sample(count));
  } else if (base_ == nullptr) {  // The codebook is a legacy file's.
    if (format.metric == Metric::kDot) {
      format.codebook =
          with_stretch(format, sample(std::min<std::size_t>(old->trained_rows, count)));
    }
  } else if (if_due && !options_.were_stored && is_due_for_drift_test(*old, base_rows_, count)) {
    if (const Sample all = sample(count); has_drifted(format, all)) {
      train(all);
    }
  }
}

void CorpusBuilder::quantize(Shards originals, std::size_t total, const char* stage) {
  shards_.clear();  // Those of an attempt that failed.
  base_version_ = nullptr;
  const std::size_t first = base_ != nullptr ? base_rows_ : 0;
  start_shards(base_ != nullptr ? base_->placement.version_for_use(cancellation_) : nullptr,
               total - first, /*were_stored=*/false);
  for (const ShardView& view : view_rows(originals, first)) {
    store(view.vectors, view.first_row - first, stage, total - first);
  }
}

}  // namespace nearfield::index
