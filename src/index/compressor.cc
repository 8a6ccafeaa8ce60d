#include "index/compressor.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "index/checks.h"
#include "index/compression.h"
#include "index/serving.h"
#include "index/stored.h"
#include "index/training.h"

namespace nearfield::index {
namespace {

bool is_outgrown(const compute::Codebook& codebook, std::size_t rows) {
  const std::size_t trained = codebook.trained_rows;
  return !codebook.is_final &&
         (rows > 2 * trained || (is_enough_to_train(rows) && !is_enough_to_train(trained)));
}

/// Whether growing from `before` rows to `after` reaches 2, 4, 8... times those of the training.
bool passes_a_doubling(const compute::Codebook& codebook, std::size_t before, std::size_t after) {
  const std::size_t trained = std::max(codebook.trained_rows, 1U);
  return std::bit_width(after / trained) > std::bit_width(before / trained);
}

}  // namespace

Compressor::Compressor(runtime::Siting siting, compute::RowFormat format, const Quantized& settings,
                       const std::optional<Hnsw>& hnsw, Options options, Cancellation& cancellation)
    : siting_(siting_for(std::move(siting), format.storage)),
      format_(std::move(format)),
      settings_(settings),
      hnsw_(hnsw),
      options_(std::move(options)),
      cancellation_(cancellation) {
  check_row_count(options_.total);
  if (keeps_originals(settings_, format_)) {
    originals_.emplace(originals_siting(settings_, siting_), originals_format(settings_, format_),
                       std::nullopt, options_for_originals(), cancellation_);
  } else {
    start_codes(options_.total, options_.were_stored, options_.progress);
  }
}

Compressor::Compressor(const detail::CorpusState& base, Options options, Cancellation& cancellation)
    : siting_(base.siting()),
      format_(base.format()),
      settings_(base.quantized().value_or(Quantized{})),
      hnsw_(base.hnsw()),
      options_(std::move(options)),
      cancellation_(cancellation),
      base_(&base),
      base_rows_(base.rows()) {
  if (const detail::CorpusState* originals = base.originals()) {
    originals_.emplace(originals_siting(settings_, siting_),
                       originals->arrangement_for_use(cancellation_), options_for_originals(),
                       cancellation_);
  } else {
    start_codes(options_.total, options_.were_stored, options_.progress);
  }
}

Maker::Options Compressor::options_for_originals() const {
  Options options = options_;
  options.is_for_codes = true;
  if (settings_.originals == Originals::kNone && is_enough_to_train(base_rows_ + options.total)) {
    options.total = 0;  // No room is taken for rows that will not be kept.
  }
  return options;
}

Sample Compressor::sample(std::span<const MatrixView> rows, std::size_t total) const {
  return {format_, rows, total, options_.stream, cancellation_};
}

void Compressor::train(const Sample& sample) {
  format_.codebook = on_front_or_cpu(siting_, [&](compute::Device& device) {
    return train_codebook(device, format_, sample, /*drops_originals=*/!originals_, cancellation_);
  });
  base_ = nullptr;
}

void Compressor::update_codebook(std::span<const MatrixView> originals) {
  const std::size_t rows = base_rows_ + added_;
  const compute::Codebook* old = format_.codebook.get();
  if (old == nullptr || is_outgrown(*old, rows)) {
    train(sample(originals, rows));
  } else if (base_ == nullptr) {  // The codebook is a file's.
    if (format_.metric == Metric::kDot) {
      const std::size_t trained = std::min<std::size_t>(old->trained_rows, rows);
      format_.codebook = with_stretch(format_, sample(originals, trained));
    }
  } else if (old->is_final && !options_.were_stored && passes_a_doubling(*old, base_rows_, rows)) {
    if (const Sample all = sample(originals, rows); has_drifted(format_, all)) {
      train(all);
    }
  }
}

Assembler& Compressor::start_codes(std::size_t total, bool were_stored, Progress progress) {
  const Options options{.stream = options_.stream,
                        .progress = std::move(progress),
                        .total = total,
                        .were_stored = were_stored,
                        .is_for_codes = true};
  return base_ != nullptr ? codes_.emplace(*base_, options, cancellation_)
                          : codes_.emplace(siting_, format_, hnsw_, options, cancellation_);
}

void Compressor::drop_originals(const MatrixView& next) {
  const Arrangement held = originals_.value().arrange();
  originals_.reset();
  std::vector<MatrixView> rows = rows_from(held.pieces, 0);
  rows.push_back(next);
  train(sample(rows, base_rows_ + added_ + next.rows));
  rows.pop_back();

  Progress progress;
  if (options_.progress) {
    progress = [this](std::string_view stage, std::uint64_t done, std::uint64_t total) {
      if (reports_codes_) {
        options_.progress(stage, done, stage == "store" ? options_.total : total);
      }
    };
  }
  Assembler& codes =
      start_codes(options_.total > 0 ? base_rows_ + options_.total : 0, false, std::move(progress));
  reports_codes_ = false;
  for (const MatrixView& some : rows) {
    codes.append(some);
  }
  reports_codes_ = true;
}

void Compressor::append(const MatrixView& vectors) {
  if (originals_ && settings_.originals == Originals::kNone &&
      is_enough_to_train(base_rows_ + added_ + vectors.rows)) {
    check_vectors(vectors, format_.dim, "row", added_);
    check_row_count(std::max(vectors.rows, base_rows_ + added_ + vectors.rows));
    drop_originals(vectors);
  }
  (originals_ ? *originals_ : codes_.value()).append_numbered(vectors, added_);
  added_ += vectors.rows;
}

void Compressor::offer_graph(compute::Graph graph, compute::Device& holder) {
  graph_ = std::move(graph);
  graph_holder_ = &holder;
}

void Compressor::encode(Pieces originals) {
  const std::size_t rows = base_rows_ + added_;
  update_codebook(rows_from(originals, 0));
  Progress progress;
  if (options_.progress) {
    progress = [this](std::string_view stage, std::uint64_t done, std::uint64_t total) {
      options_.progress(stage == "store" ? "encode" : stage, done, total);
    };
  }
  const std::size_t first = base_ != nullptr ? base_rows_ : 0;
  Assembler& codes = start_codes(rows - first, false, std::move(progress));
  for (const MatrixView& some : rows_from(originals, first)) {
    codes.append(some);
  }
}

Corpus Compressor::finish() {
  detail::Compression compression{.settings = settings_};
  if (originals_) {
    compression.originals = serve_originals(settings_, siting_, originals_->arrange());
    serve(*compression.originals, {}, cancellation_, [&](const Venue& venue) {
      encode(venue.pieces);
      return true;
    });
  }
  Assembler& codes = codes_.value();
  codes.set_index(hnsw_);
  if (graph_holder_ != nullptr) {
    codes.offer_graph(std::move(graph_), *graph_holder_);
  }
  return detail::CorpusState::make(siting_, codes.arrange(), std::move(compression));
}

}  // namespace nearfield::index
