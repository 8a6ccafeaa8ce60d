#include "index/io/corpus_file.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "index/arrays/access.h"
#include "index/io/codebook_file.h"
#include "index/io/copying.h"
#include "index/io/graph_file.h"
#include "index/io/rows_file.h"

namespace nearfield::index {

using detail::Access;
using store::FrameType;

namespace {

std::size_t count_records(const store::Changes& changes, Cancellation& cancellation) {
  store::Payload payload = changes.read(FrameType::kRecords);
  std::size_t count = 0;
  for (std::string text; !payload.at_end(); ++count) {
    if (count % 4096 == 0) {
      cancellation.check();
    }
    payload.read_text(text);  // The id.
    payload.read_text(text);  // The metadata.
  }
  return count;
}

/// Which vectors of the field "" belong to live records. Refuses a live record that has none.
Bitmap live_vectors(const store::Changes& changes, Cancellation& cancellation) {
  const auto rows = static_cast<std::uint32_t>(count_records(changes, cancellation));
  store::Payload payload = changes.read(FrameType::kTombstones);
  std::vector<std::uint32_t> tombstones(payload.size() / sizeof(std::uint32_t));
  payload.read(std::as_writable_bytes(std::span(tombstones)));
  if (!tombstones.empty() && std::ranges::max(tombstones) >= rows) {
    changes.fail_as_damaged("its deletions do not agree with its rows");
  }
  Bitmap live(rows, true);
  live.erase(tombstones);

  RowMap with_vectors;
  std::uint32_t next = 0;
  for (store::Payload counts = changes.read(FrameType::kCounts); !counts.at_end();) {
    const auto [first, lacking, count] = counts.read<std::array<std::uint32_t, 3>>();
    if (first < next || std::uint64_t{first} + lacking > rows || count != 0) {
      changes.fail_as_damaged("its vectors do not agree with its records");
    }
    with_vectors.append(next, first - next);
    next = first + lacking;
  }
  with_vectors.append(next, rows - next);
  Bitmap vectors = live.select(with_vectors);
  if (vectors.count() < live.count()) {
    refuse(changes.name(), " does not have a vector in the field \"\" for each record, ",
           "so it is no corpus; open it as a Collection");
  }
  return vectors;
}

/// Whether a quantized corpus has codes without the originals that it keeps, or, if it keeps none,
/// vectors without codes.
bool lacks_quantized_rows(const store::Changes& changes, bool has_originals) {
  if (has_originals) {
    return changes.has(FrameType::kCodes) && !changes.has(FrameType::kVectors);
  }
  return changes.has(FrameType::kVectors) && !changes.has(FrameType::kCodes) &&
         changes.read(FrameType::kVectors).size() > 0;
}

}  // namespace

store::Settings file_settings(const CorpusImpl& corpus) {
  return {.dim = corpus.format.public_dim(),
          .metric = corpus.format.metric,
          .storage = corpus.format.storage,
          .hnsw = corpus.hnsw,
          .quantized = corpus.quantized};
}

Corpus empty_corpus(const store::Settings& settings, const runtime::DeviceChoice& devices,
                    std::optional<bool> sketch) {
  // Without a dimension, the number of subspaces can be neither checked nor filled in yet.
  const bool has_dim = settings.dim > 0;
  CorpusSettings own = CorpusSettings::checked(
      settings.metric, settings.storage, has_dim ? settings.quantized : std::nullopt,
      has_dim ? settings.dim : compute::dims_per_element(settings.metric), sketch);
  own.quantized = has_dim ? own.quantized : settings.quantized;
  own.hnsw = settings.hnsw;
  own.place_on(devices);
  Cancellation never;
  return CorpusBuilder(std::move(own), {}, never).finish();
}

bool share_codebook(const Corpus& one, const Corpus& other) noexcept {
  return Access::impl(one).format.codebook == Access::impl(other).format.codebook;
}

void save_rows(store::FrameWriter& frames, const CorpusImpl& corpus, const CorpusImpl* saved,
               const Bitmap* kept, const Progress& progress, Cancellation& cancellation) {
  const std::uint32_t saved_rows = saved != nullptr ? saved->rows : 0;
  if (corpus.originals) {
    write_rows(frames, *corpus.originals, saved_rows, kept, progress, cancellation);
  }
  const bool has_new_codebook =
      corpus.format.is_quantized() &&
      (saved == nullptr || saved->format.codebook != corpus.format.codebook);
  if (has_new_codebook) {
    write_codebook(frames, *corpus.format.codebook);
  }
  write_rows(frames, corpus, has_new_codebook ? 0 : saved_rows, kept,
             corpus.originals ? Progress() : progress, cancellation);
}

LoadedRows load_rows(const store::Changes& changes, const LoadedRows& before, Linking linking,
                     const Progress& progress, Cancellation& cancellation) {
  const CorpusImpl& base = Access::impl(before.corpus);
  CorpusSettings settings = base.settings();
  if (settings.quantized && changes.is_whole() &&
      (changes.has(FrameType::kCodebook) || changes.has(FrameType::kCodes) ||
       changes.read(FrameType::kVectors).size() > 0)) {
    settings.format.codebook = read_codebook(changes, settings.format);
  }
  const bool has_originals = settings.keeps_originals();
  const CorpusSettings exact = has_originals ? settings.for_originals() : settings;
  if (settings.quantized && changes.is_whole() && lacks_quantized_rows(changes, has_originals)) {
    changes.fail_as_damaged("its codebook does not agree with its header");
  }
  const std::size_t added = count_rows(changes, exact.format);
  CorpusBuilder::Options options{.total = added, .were_stored = true, .linking = linking};
  if (progress) {
    options.progress = [&](std::string_view stage, std::size_t done, std::size_t total) {
      if (stage != "store") {  // Reading reports that.
        progress(stage, done, total);
      }
    };
  }

  // A legacy file has no codes beside its originals, and a compacted one may have another codebook
  // than `before`, so the builder makes the codes. Otherwise both are taken as they are, by two
  // builders that do not quantize.
  std::optional<CorpusBuilder> builder;
  std::shared_ptr<const CorpusImpl> originals;
  const auto start = [&](const CorpusImpl* from, CorpusSettings plain) {
    plain.quantized.reset();
    const bool is_mapped = changes.read(FrameType::kVectors).may_be_mapped() &&
                           plain.devices.devices.front()->is_cpu();
    options.total = is_mapped ? 0 : added;  // Reserve no memory for rows that stay in the file.
    builder.emplace(std::move(plain), options, cancellation,
                    changes.is_whole() ? nullptr
                                       : from->placement.version_for_use(
                                             cancellation, Placement::Verifying::kByCaller));
  };
  const bool is_renumbered = changes.dropped_rows() != nullptr;
  const bool quantizes =
      has_originals && (changes.is_whole() ? !changes.has(FrameType::kCodes) : is_renumbered);
  if (quantizes && is_renumbered) {
    options.training = Training::kNever;  // The reload brings the file's codebook.
    builder.emplace(base, options, cancellation);
  } else if (quantizes) {
    builder.emplace(settings, options, cancellation);
  } else {
    start(has_originals ? base.originals.get() : &base, exact);
  }
  read_rows(changes, exact.format, added, has_originals, *builder, progress);
  if (has_originals && !quantizes) {
    originals = make_originals(settings, builder->finish_version());
    start(&base, settings);
    read_rows(changes, settings.format, added, /*are_originals=*/false, *builder, {});
  }

  compute::Graph saved;
  if (base.hnsw && base.devices.devices.size() == 1 && !is_renumbered) {
    saved = read_graph(changes, before.saved_graph, *base.hnsw, base.rows + added, cancellation);
    if (saved.shape.rows > base.placement.version()->shards.front().segment->graph.shape.rows) {
      builder->offer_graph({saved, &runtime::cpu_device()});
    }
  }
  return {quantizes ? builder->finish()
                    : make_corpus(settings, builder->finish_version(), std::move(originals)),
          saved};
}

void save_corpus(store::FrameWriter& frames, const CorpusImpl& corpus, const Progress& progress,
                 Cancellation& cancellation) {
  constexpr std::string_view kNoMetadata = "{}";
  frames.add(FrameType::kSchema, store::encode_schema(file_settings(corpus)));
  std::uint64_t size = 0;
  for (std::uint32_t row = 0; row < corpus.rows; ++row) {
    size += 2 * sizeof(std::uint32_t) + std::to_string(row).size() + kNoMetadata.size();
  }
  frames.begin(FrameType::kRecords, size);
  for (std::uint32_t row = 0; row < corpus.rows; ++row) {
    frames.write_text(std::to_string(row));
    frames.write_text(kNoMetadata);
  }
  save_rows(frames, corpus, nullptr, nullptr, progress, cancellation);
  write_graph(frames, download_graph(corpus, cancellation));
}

Corpus load_corpus(const store::Changes& changes, const runtime::DeviceChoice& devices,
                   std::optional<bool> sketch, const Progress& progress,
                   Cancellation& cancellation) {
  const store::Settings settings = store::read_schema(changes);
  const Bitmap live = live_vectors(changes, cancellation);
  if (settings.dim == 0) {
    refuse(changes.name(), " is an empty collection, which has no dimension yet");
  }
  const bool has_deleted = live.count() < live.rows();
  const Corpus empty = empty_corpus(settings, devices, sketch);
  // The saved graph has the deleted rows in it, so with any of those it is of no use.
  const Corpus base = has_deleted ? empty.with_index(Index::kFlat) : empty;
  Corpus all = load_rows(changes, {base}, Linking::kIfDue, progress, cancellation).corpus;
  if (live.rows() != all.size()) {
    changes.fail_as_damaged("its vectors do not agree with its records");
  }
  if (!has_deleted) {
    return all;
  }
  return append_copies(empty, all, live.list(), Linking::kIfDue, progress, cancellation);
}

}  // namespace nearfield::index
