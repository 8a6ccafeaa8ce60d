// An input is a collection's file: its frames, as frames.h has them, or for the old formats its
// chunks, as chunks.h has them.
#include "nearfield/collection.h"

#include <algorithm>
#include <array>
#include <string>

#include "chunks.h"
#include "corpora.h"
#include "frames.h"
#include "support/held_threads.h"
#include "support/temporary.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestDim = 200;
constexpr ErrorCode kDamage = ErrorCode::kStorageError;

/// Two commits of records, and with `deletes` also tombstones and an update.
std::string seed_with(CollectionOptions options, bool deletes) {
  const test::TemporaryFile file;
  options.device = "cpu";
  Collection collection(file.path(), options);
  const Rows rows(9, 3);
  collection.add({"a", "b", "c", "d", "e", "f"}, rows.view().slice(0, 6));
  collection.add({"g", "h", "é"}, rows.view().slice(6, 3),
                 {R"({"n":1})", R"({"n":[2,"x"]})", R"({"o":{"n":null}})"});
  if (deletes) {
    collection.remove({.ids = Strings{"b", "d"}});
    collection.update({"a"}, {R"({"n":3})"});
  }
  collection.close();
  return unseal_frames(file.path());
}

/// A checkpoint of a graph, and then two frames of changes to its edges.
std::string seed_with_edges(CollectionOptions options) {
  const test::TemporaryFile file;
  options.device = "cpu";
  Collection collection(file.path(), options);
  const Rows rows(48, 3);
  for (std::size_t first = 0; first < 48;) {
    Strings ids(first == 0 ? 32 : 2);
    const MatrixView vectors = rows.view().slice(first, ids.size());
    std::ranges::generate(ids, [&] { return std::to_string(first++); });
    collection.add(ids, vectors);
    collection.settle();
  }
  collection.close();
  std::string frames = unseal_frames(file.path());
  constexpr char kEdges = 11;
  require(frames.find(std::string(kFrameMark) + kEdges) != std::string::npos,
          "small writes save their edges as changes");
  return frames;
}

/// Every kind of field, which some records lack, and a field that was dropped.
std::string seed_with_fields(const Hnsw& graph) {
  const test::TemporaryFile file;
  Collection collection(file.path(), {.device = "cpu",
                                      .fields = {{"dense", Dense{.index = graph}},
                                                 {"gone", Dense{}},
                                                 {"multi", Multi{}},
                                                 {"sparse", Sparse{.idf = true}}},
                                      .text = "t",
                                      .model = Model{"name", "revision"},
                                      .properties = {{"a", "[1]"}, {"b", R"({"c":"d"})"}}});
  const Rows rows(5, 3);
  const MatrixView two = rows.view().slice(0, 2);
  const std::array<std::size_t, 2> some{0, 2};
  const std::array<std::int64_t, 3> offsets{0, 2, 3};
  const std::array<std::uint32_t, 3> indices{1, 70'000, 1};
  const std::array weights{1.0F, -2.0F, 0.5F};
  collection.add({"a", "b", "c"},
                 {{"", {.values = two, .records = some, .embedded = std::span(some).first(1)}},
                  {"dense", {rows.view().slice(2, 3)}},
                  {"gone", {two, some}},
                  {"multi", {MultiView{offsets, rows.view()}, some}},
                  {"sparse", {SparseView{offsets, indices, weights}, some}}},
                 {R"({"t":"red shoes"})", "{}", R"({"t":["red","hat"]})"});
  collection.drop_field("gone");
  collection.update({"a", "b"}, {}, {.vectors = {{"dense", {two}}}});
  collection.update({"c"}, {R"({"t":"blue hat"})"});
  collection.close();
  return unseal_frames(file.path());
}

std::vector<fs::path> stored_files() {
  std::vector<fs::path> paths;
  for (const char* name : {"1", "1-values", "2-bit", "2-int8", "2-pq"}) {
    paths.emplace_back(NEARFIELD_TEST_DATA "/format-" + std::string(name) + ".nf");
  }
  return paths;
}

std::vector<std::string> collection_seeds() {
  const test::HeldThreads held;
  const Hnsw graph{.m = 2, .ef_construction = 8, .ef_search = 4};
  std::vector<std::string> seeds;
  for (const bool deletes : {false, true}) {
    seeds.push_back(seed_with({.index = graph}, deletes));
    seeds.push_back(seed_with({.metric = Metric::kDot, .storage = Storage::kF16}, deletes));
    seeds.push_back(seed_with({.storage = Storage::kInt8, .index = graph}, deletes));
    seeds.push_back(seed_with(
        {.metric = Metric::kEuclidean, .quantized = Quantized{Storage::kPq, Originals::kDevice}},
        deletes));
    seeds.push_back(seed_with({.quantized = Quantized{Storage::kBit, Originals::kNone}}, deletes));
  }
  seeds.push_back(seed_with_edges({.index = graph}));
  seeds.push_back(seed_with_edges({.storage = Storage::kF16, .index = graph}));
  seeds.push_back(seed_with_fields(graph));
  const test::TemporaryFile empty;
  Collection(empty.path(), {.storage = Storage::kPq, .index = graph, .device = "cpu"}).close();
  seeds.push_back(unseal_frames(empty.path()));
  // The stored files have final codebooks. Their backups have the current format.
  for (const fs::path& path : stored_files()) {
    const test::TemporaryFile file;
    Collection(path, {.device = "cpu", .read_only = true}).backup(file.path());
    seeds.push_back(unseal_frames(file.path()));
  }
  return seeds;
}

std::vector<std::string> legacy_seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& path : stored_files()) {
    seeds.push_back(unseal_chunks(path));
  }
  return seeds;
}

/// The collection's dimension or, if it has none yet, one that it would accept.
std::size_t dim_for(const Collection& collection) {
  const CollectionInfo info = collection.info();
  return info.dim.value_or(3 + info.quantized.value_or(Quantized{}).subspaces);
}

void search_named_field(const Collection& collection, const std::string& name, const Field& field) {
  const auto* dense = std::get_if<Dense>(&field);
  const auto* multi = std::get_if<Multi>(&field);
  const Rows rows(1, (dense != nullptr   ? dense->dim
                      : multi != nullptr ? multi->dim
                                         : 1)
                         .value_or(1));
  const std::array<std::int64_t, 2> offsets{0, 1};
  const std::array<std::uint32_t, 1> index{1};
  const std::array weight{1.0F};
  const std::array<Query::Target, 4> targets{rows.view(), SparseView{offsets, index, weight},
                                             MultiView{offsets, rows.view()}, Strings{"red hat"}};
  // The query does not suit every setting, such as Hamming.
  static_cast<void>(succeeds(ErrorCode::kInvalidArgument, [&] {
    const Hits hits =
        collection.search({.target = targets.at(field.index()), .field = name}).front();
    require(hits.size() <= collection.size(), "a search finds each record at most once");
  }));
}

void read_collection(const Collection& collection) {
  std::size_t records = 0;
  std::size_t with_vectors = 0;
  for (RecordCursor cursor = collection.records(); const auto record = cursor.next(); ++records) {
    with_vectors += record->vector.empty() ? 0 : 1;
  }
  for (const auto& [name, field] : collection.info().fields) {
    if (!name.empty()) {
      search_named_field(collection, name, field);
    }
  }
  require(records == collection.size(), "a collection has as many records as it says");
  const Rows query(1, dim_for(collection));
  const bool has_graph = collection.info().hnsw.has_value();
  const QueryOptions options{.method = has_graph ? Method::kWalk : Method::kScan,
                             .with_vectors = true};
  require(collection.search(query.view(), 4, options).front().size() ==
              std::min<std::size_t>(4, with_vectors),
          "a search gives min(k, records) results");
}

/// Opening does not read ids and metadata, so unless the file `is_sound` they may be refused later.
void change_collection(Collection& collection, bool is_sound) {
  const Rows rows(2, dim_for(collection));
  const bool is_changed = succeeds(ErrorCode::kInvalidArgument, [&] {
    collection.upsert({"a", "new"}, rows.view(), {R"({"n":2})", "{}"});
    collection.update({collection.records().next().value().id}, {R"({"m":true})"});
    collection.remove({.where = R"({"n":{"$gte":2}})"});
    collection.settle();
    read_collection(collection);
    collection.compact();
  });
  require(is_changed || !is_sound, "a file that passes its check can be changed");
}

/// Returns whether the file passes its check.
bool use_file(const test::TemporaryFile& file) {
  const test::HeldThreads held;  // An input must take the same path each time.
  const bool is_sound = succeeds(kDamage, [&] { Collection::check(file.path()); });
  std::optional<Collection> collection;
  const bool opens = succeeds(
      kDamage, [&] { collection = Collection(file.path(), {.device = "cpu", .read_only = true}); });
  require(opens || !is_sound, "a file that passes its check opens");
  // A file without rows may have any dimension, and a large one only makes the rest slow.
  if (opens && dim_for(*collection) <= kLargestDim) {
    read_collection(*collection);
    std::optional<Corpus> corpus;
    // It is refused if a record lacks the field "".
    if (succeeds(ErrorCode::kInvalidArgument,
                 [&] { corpus = Corpus::load(file.path(), {.device = "cpu"}); })) {
      use_corpus(*corpus);
    }
    Collection writer(file.path(), {.device = "cpu"});
    change_collection(writer, is_sound);
    collection->refresh();
    require(collection->size() == writer.size(), "a reader sees what its writer has");
    read_collection(*collection);
  }
  require_modest_memory();
  return is_sound;
}

bool run_collection(std::string_view input) {
  const test::TemporaryFile file;
  file.write(seal_frames(input));
  const test::TemporaryFile copy;
  const bool recovers = succeeds(kDamage, [&] { Collection::recover(file.path(), copy.path()); });
  const bool is_sound = use_file(file);
  require(recovers || !is_sound, "a file that passes its check can be recovered");
  return is_sound;
}

bool run_legacy(std::string_view input) {
  const test::TemporaryFile file;
  seal_chunks(input, file.path());
  return use_file(file);
}

}  // namespace

Target collection_target() {
  return {.name = "collection",
          .seeds = collection_seeds,
          .run = run_collection,
          .is_binary = true,
          .mark = kFrameMark};
}

Target legacy_target() {
  return {.name = "legacy",
          .seeds = legacy_seeds,
          .run = run_legacy,
          .is_binary = true,
          .mark = kChunkMark};
}

}  // namespace nearfield::fuzz
