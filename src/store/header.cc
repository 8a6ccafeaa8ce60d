#include "store/header.h"

#include <algorithm>
#include <array>
#include <bit>

namespace nearfield::store {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The file stores each enumeration as an index into its array here.
constexpr std::array kMetrics{Metric::kCosine, Metric::kDot, Metric::kEuclidean};
constexpr std::array kStorages{Storage::kF32, Storage::kF16, Storage::kInt8, Storage::kPq,
                               Storage::kBit};
constexpr std::array kOriginals{Originals::kHost, Originals::kDevice, Originals::kNone};

struct StoredHeader {
  std::uint64_t lineage;
  std::uint64_t history;
  std::uint32_t rows;
  std::uint32_t deletions;
  std::uint32_t dim;
  std::uint32_t metric;
  std::uint32_t storage;
  std::uint32_t m;  ///< 0 for a flat index.
  std::uint32_t ef_construction;
  std::uint32_t ef_search;
  std::uint64_t seed;
  // The plain format ends here.
  std::uint32_t originals;
  std::uint32_t subspaces;
  std::uint32_t code_bytes;
  std::uint32_t zero;

  [[nodiscard]] bool is_compressed() const { return storage >= 2; }
  [[nodiscard]] std::size_t size() const { return is_compressed() ? 72 : 56; }
};
static_assert(sizeof(StoredHeader) == 72);

template <class Range, class Value>
std::uint32_t code_of(const Range& choices, Value value) {
  return static_cast<std::uint32_t>(std::ranges::find(choices, value) - choices.begin());
}

bool is_possible(const StoredHeader& header) {
  const bool has_index = header.m == 0 || (header.m >= 2 && header.m <= kMaxM &&
                                           header.ef_construction - 1 < kMaxEfConstruction &&
                                           header.ef_search - 1 < kMaxRows);
  const bool has_storage =
      header.storage < kStorages.size() && header.originals < kOriginals.size() &&
      header.subspaces <=
          (kStorages[header.storage] != Storage::kPq ? 0 : (header.dim > 0 ? header.dim : kMaxDim));
  return has_index && has_storage && header.metric < kMetrics.size() && header.dim <= kMaxDim &&
         header.rows <= (header.dim > 0 ? kMaxRows : 0) && header.deletions <= header.rows;
}

}  // namespace

std::size_t Settings::row_bytes() const noexcept {
  const bool has_halves =
      quantized ? quantized->originals == Originals::kDevice : storage == Storage::kF16;
  return code_bytes > 0 ? code_bytes : dim * std::size_t{has_halves ? 2U : 4U};
}

std::vector<std::byte> encode_header(const Header& header) {
  const Settings& settings = header.settings;
  const Hnsw hnsw = settings.hnsw.value_or(Hnsw{0, 0, 0, 0});
  const Quantized quantized = settings.quantized.value_or(Quantized{});
  const StoredHeader stored{.lineage = header.lineage,
                            .history = header.history,
                            .rows = header.rows,
                            .deletions = header.deletions,
                            .dim = settings.dim,
                            .metric = code_of(kMetrics, settings.metric),
                            .storage = code_of(kStorages, settings.storage),
                            .m = static_cast<std::uint32_t>(hnsw.m),
                            .ef_construction = static_cast<std::uint32_t>(hnsw.ef_construction),
                            .ef_search = static_cast<std::uint32_t>(hnsw.ef_search),
                            .seed = hnsw.seed,
                            .originals = code_of(kOriginals, quantized.originals),
                            .subspaces = static_cast<std::uint32_t>(quantized.subspaces),
                            .code_bytes = settings.code_bytes,
                            .zero = 0};
  const std::span bytes = std::as_bytes(std::span(&stored, 1)).first(stored.size());
  return {bytes.begin(), bytes.end()};
}

std::optional<Header> decode_header(std::span<const std::byte> bytes) {
  std::array<std::byte, sizeof(StoredHeader)> padded{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), padded.size()), padded.begin());
  const auto stored = std::bit_cast<StoredHeader>(padded);
  if (bytes.size() != stored.size() || !is_possible(stored)) {
    return std::nullopt;
  }
  Settings settings{stored.dim, kMetrics[stored.metric], kStorages[stored.storage]};
  if (stored.is_compressed()) {
    settings.quantized =
        Quantized{settings.storage, kOriginals[stored.originals], stored.subspaces};
    settings.code_bytes = stored.code_bytes;
  }
  if (stored.m > 0) {
    settings.hnsw = Hnsw{stored.m, stored.ef_construction, stored.ef_search, stored.seed};
  }
  return Header{.lineage = stored.lineage,
                .history = stored.history,
                .settings = settings,
                .rows = stored.rows,
                .deletions = stored.deletions};
}

}  // namespace nearfield::store
