#include "store/schema.h"

#include <algorithm>
#include <bit>
#include <string>

#include "base/errors.h"

namespace nearfield::store {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A file stores each enumeration as an index into its array here.
constexpr std::array kMetrics{Metric::kCosine, Metric::kDot, Metric::kEuclidean, Metric::kHamming};
constexpr std::array kStorages{Storage::kF32, Storage::kF16, Storage::kInt8, Storage::kPq,
                               Storage::kBit};
constexpr std::array kOriginals{Originals::kHost, Originals::kDevice, Originals::kNone};

/// The property with key i + 1 is element i.
using PropertyValues = std::array<std::uint64_t, sizeof(Properties) / sizeof(std::uint64_t)>;

struct StoredProperty {
  std::uint32_t key;
  std::uint32_t size;
  std::uint64_t value;
};

template <class Range, class Value>
std::uint64_t code_of(const Range& choices, Value value) {
  return std::ranges::find(choices, value) - choices.begin();
}

bool is_possible(const Properties& own) {
  const bool has_index =
      own.m == 0 || (own.m >= 2 && own.m <= kMaxM && own.ef_construction - 1 < kMaxEfConstruction &&
                     own.ef_search <= kMaxRows);
  const bool has_storage =
      own.storage < kStorages.size() && own.originals < kOriginals.size() &&
      own.subspaces <=
          (kStorages[own.storage] != Storage::kPq ? 0 : (own.dim > 0 ? own.dim : kMaxDim));
  return own.kind == 0 && has_index && has_storage && own.metric < kMetrics.size() &&
         own.dim <= kMaxDim &&
         (kMetrics[own.metric] != Metric::kHamming ||
          (kStorages[own.storage] == Storage::kBit && own.dim % 8 == 0));
}

}  // namespace

std::vector<std::byte> encode_schema(const Properties& properties) {
  std::vector<StoredProperty> stored;
  for (const std::uint64_t value : std::bit_cast<PropertyValues>(properties)) {
    stored.push_back({static_cast<std::uint32_t>(stored.size() + 1), sizeof(value), value});
  }
  const Bytes bytes = std::as_bytes(std::span(stored));
  return {bytes.begin(), bytes.end()};
}

std::vector<std::byte> encode_schema(const Settings& settings) {
  const Hnsw hnsw = settings.hnsw.value_or(Hnsw{0, 0, 0, 0});
  const Quantized quantized = settings.quantized.value_or(Quantized{});
  return encode_schema(Properties{.dim = settings.dim,
                                  .metric = code_of(kMetrics, settings.metric),
                                  .storage = code_of(kStorages, settings.storage),
                                  .originals = code_of(kOriginals, quantized.originals),
                                  .subspaces = quantized.subspaces,
                                  .m = hnsw.m,
                                  .ef_construction = hnsw.ef_construction,
                                  .ef_search = hnsw.ef_search.value_or(0),
                                  .seed = hnsw.seed});
}

Settings read_schema(const Changes& changes) {
  if (!changes.has(FrameType::kSchema)) {
    changes.fail_as_damaged("it has no schema");
  }
  PropertyValues values{};
  for (Payload schema = changes.read(FrameType::kSchema); !schema.at_end();) {
    const auto key = schema.read<std::uint32_t>();
    if (key >= kFirstOptional) {
      std::string skipped;
      schema.read_text(skipped);
      continue;
    }
    if (key - 1 >= values.size() || schema.read<std::uint32_t>() != sizeof(std::uint64_t)) {
      fail_as_newer(changes.name(), concat("a property of the unknown kind ", key));
    }
    values[key - 1] = schema.read<std::uint64_t>();
  }
  const auto own = std::bit_cast<Properties>(values);
  if (!is_possible(own)) {
    if (changes.is_legacy()) {
      changes.fail_as_damaged("the settings in its header are invalid");
    }
    fail_as_newer(changes.name(), "unknown settings");
  }
  Settings settings{static_cast<std::uint32_t>(own.dim), kMetrics[own.metric],
                    kStorages[own.storage]};
  if (settings.storage != Storage::kF32 && settings.storage != Storage::kF16 &&
      settings.metric != Metric::kHamming) {
    settings.quantized = Quantized{settings.storage, kOriginals[own.originals], own.subspaces};
  }
  if (own.m > 0) {
    settings.hnsw = Hnsw{
        own.m, own.ef_construction,
        own.ef_search > 0 ? std::optional<std::size_t>(own.ef_search) : std::nullopt, own.seed};
  }
  return settings;
}

}  // namespace nearfield::store
