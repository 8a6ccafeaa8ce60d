#include "store/schema.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>

#include "base/errors.h"
#include "store/frames.h"

namespace nearfield::store {
namespace {

static_assert(std::endian::native == std::endian::little);

/// A file stores each enumeration as an index into its array here.
constexpr std::array kMetrics{Metric::kCosine, Metric::kDot, Metric::kEuclidean, Metric::kHamming};
constexpr std::array kStorages{Storage::kF32, Storage::kF16, Storage::kInt8, Storage::kPq,
                               Storage::kBit};
constexpr std::array kOriginals{Originals::kHost, Originals::kDevice, Originals::kNone};

/// The setting with key i + 1 is element i.
using SettingValues = std::array<std::uint64_t, sizeof(SchemaNumbers) / sizeof(std::uint64_t)>;

/// The keys of the further settings. The first three hold text, and the others 8 bytes.
enum class Key : std::uint32_t { kName = 11, kTextKey, kLanguage, kIdf, kK1, kB };

/// The kind of a field is its index in `Field`.
enum class Kind : std::uint64_t { kDense, kSparse, kMulti, kText };

/// All that a schema frame can hold.
struct Schema {
  SchemaNumbers numbers{};
  std::string name{};
  Text text{.language = std::nullopt, .k1 = 0, .b = 0};
  std::uint64_t idf = 0;
};

void append_bytes(std::vector<std::byte>& payload, Bytes bytes) {
  payload.insert(payload.end(), bytes.begin(), bytes.end());
}

/// Appends a 4-byte length, and then the bytes.
void append_sized(std::vector<std::byte>& payload, Bytes bytes) {
  append_bytes(payload, bytes_of(static_cast<std::uint32_t>(bytes.size())));
  append_bytes(payload, bytes);
}

Bytes bytes_of_text(std::string_view text) { return std::as_bytes(std::span(text)); }

void append_setting(std::vector<std::byte>& payload, Key key, Bytes value) {
  append_bytes(payload, bytes_of(key));
  append_sized(payload, value);
}

template <class Range, class Value>
std::uint64_t code_of(const Range& choices, Value value) {
  return std::ranges::find(choices, value) - choices.begin();
}

bool is_possible(const SchemaNumbers& own) {
  const bool has_index =
      own.m == 0 || (own.m >= 2 && own.m <= kMaxM && own.ef_construction - 1 < kMaxEfConstruction &&
                     own.ef_search <= kMaxRows);
  const bool has_storage =
      own.storage < kStorages.size() && own.originals < kOriginals.size() &&
      own.subspaces <=
          (kStorages[own.storage] != Storage::kPq ? 0 : (own.dim > 0 ? own.dim : kMaxDim));
  return has_index && has_storage && own.metric < kMetrics.size() && own.dim <= kMaxDim &&
         (kMetrics[own.metric] != Metric::kHamming ||
          (kStorages[own.storage] == Storage::kBit && own.dim % 8 == 0));
}

SchemaNumbers numbers_of(const Settings& settings, Kind kind) {
  const Hnsw hnsw = settings.hnsw.value_or(Hnsw{0, 0, 0, 0});
  const Quantized quantized = settings.quantized.value_or(Quantized{});
  return {.kind = static_cast<std::uint64_t>(kind),
          .dim = settings.dim,
          .metric = code_of(kMetrics, settings.metric),
          .storage = code_of(kStorages, settings.storage),
          .originals = code_of(kOriginals, quantized.originals),
          .subspaces = quantized.subspaces,
          .m = hnsw.m,
          .ef_construction = hnsw.ef_construction,
          .ef_search = hnsw.ef_search.value_or(0),
          .seed = hnsw.seed};
}

Schema parse_schema(const Changes& changes) {
  if (!changes.has(FrameType::kSchema)) {
    changes.fail_as_damaged("it has no schema");
  }
  Schema schema;
  SettingValues numbers{};
  std::string value;
  for (Payload payload = changes.read(FrameType::kSchema); !payload.at_end();) {
    const auto key = payload.read<std::uint32_t>();
    payload.read_text(value);
    const auto take = [&]<class Number>(Number& number) {
      if (value.size() != sizeof(number)) {
        fail_as_newer(changes.name(), concat("a setting of the unknown kind ", key));
      }
      std::memcpy(&number, value.data(), sizeof(number));
    };
    switch (Key{key}) {
      case Key::kName:
        schema.name = value;
        break;
      case Key::kTextKey:
        schema.text.key = value;
        break;
      case Key::kLanguage:
        schema.text.language = value;
        break;
      case Key::kIdf:
        take(schema.idf);
        break;
      case Key::kK1:
        take(schema.text.k1);
        break;
      case Key::kB:
        take(schema.text.b);
        break;
      default:
        if (key - 1 < numbers.size()) {
          take(numbers[key - 1]);
        } else if (key < kFirstOptional) {
          fail_as_newer(changes.name(), concat("a setting of the unknown kind ", key));
        }
    }
  }
  schema.numbers = std::bit_cast<SchemaNumbers>(numbers);
  return schema;
}

[[noreturn]] void fail_as_impossible(const Changes& changes) {
  if (changes.is_legacy()) {
    changes.fail_as_damaged("the settings in its header are invalid");
  }
  fail_as_newer(changes.name(), "unknown settings");
}

Settings settings_in(const SchemaNumbers& own) {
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

}  // namespace

Dense dense_with(const Settings& settings) {
  return {.dim = settings.dim > 0 ? std::optional<std::size_t>(settings.dim) : std::nullopt,
          .metric = settings.metric,
          .storage = settings.storage,
          .index = settings.hnsw ? IndexChoice(*settings.hnsw) : Index::kFlat,
          .quantized = settings.quantized};
}

Settings settings_of(const Dense& dense) {
  const Hnsw* hnsw = std::get_if<Hnsw>(&dense.index);
  return {.dim = static_cast<std::uint32_t>(dense.dim.value_or(0)),
          .metric = dense.metric,
          .storage = dense.storage,
          .hnsw = hnsw != nullptr ? std::optional(*hnsw) : std::nullopt,
          .quantized = dense.quantized};
}

std::vector<std::byte> encode_schema(const SchemaNumbers& numbers) {
  std::vector<std::byte> payload;
  std::uint32_t key = 0;
  for (const std::uint64_t value : std::bit_cast<SettingValues>(numbers)) {
    append_setting(payload, Key{++key}, bytes_of(value));
  }
  return payload;
}

std::vector<std::byte> encode_schema(const Settings& settings) {
  return encode_schema(numbers_of(settings, Kind::kDense));
}

std::vector<std::byte> encode_schema(std::string_view name, const Field& field) {
  SchemaNumbers numbers{.kind = field.index()};
  if (const auto* dense = std::get_if<Dense>(&field)) {
    numbers = numbers_of(settings_of(*dense), Kind::kDense);
  } else if (const auto* multi = std::get_if<Multi>(&field)) {
    numbers = numbers_of(settings_of({multi->dim, multi->metric, multi->storage}), Kind::kMulti);
  }
  std::vector<std::byte> payload = encode_schema(numbers);
  if (!name.empty()) {
    append_setting(payload, Key::kName, bytes_of_text(name));
  }
  if (const auto* sparse = std::get_if<Sparse>(&field)) {
    append_setting(payload, Key::kIdf, bytes_of(std::uint64_t{sparse->idf ? 1U : 0U}));
  } else if (const auto* text = std::get_if<Text>(&field)) {
    append_setting(payload, Key::kTextKey, bytes_of_text(text->key));
    if (text->language) {
      append_setting(payload, Key::kLanguage, bytes_of_text(*text->language));
    }
    append_setting(payload, Key::kK1, bytes_of(text->k1));
    append_setting(payload, Key::kB, bytes_of(text->b));
  }
  return payload;
}

std::vector<std::byte> encode_model(const std::optional<Model>& model) {
  std::vector<std::byte> payload;
  if (model) {
    append_sized(payload, bytes_of_text(model->name));
    append_sized(payload, bytes_of_text(model->revision));
  }
  return payload;
}

NamedField read_field(const Changes& changes) {
  const auto [numbers, name, text, idf] = parse_schema(changes);
  const Kind kind{numbers.kind};
  if (!is_possible(numbers) || idf > 1 || kind > (name.empty() ? Kind::kDense : Kind::kText)) {
    fail_as_impossible(changes);
  }
  const Dense dense = dense_with(settings_in(numbers));
  switch (kind) {
    case Kind::kSparse:
      return {name, Sparse{.idf = idf == 1}};
    case Kind::kMulti:
      return {name, Multi{dense.dim, dense.metric, dense.storage}};
    case Kind::kText:
      return {name, text};
    default:
      return {name, dense};
  }
}

Settings read_schema(const Changes& changes) {
  const Field field = read_field(changes).field;
  if (!std::holds_alternative<Dense>(field)) {
    fail_as_impossible(changes);
  }
  return settings_of(std::get<Dense>(field));
}

std::optional<Model> read_model(const Changes& changes) {
  if (!changes.has(FrameType::kModel)) {
    return std::nullopt;
  }
  std::optional<Model> model;
  if (Payload payload = changes.read(FrameType::kModel); !payload.at_end()) {
    payload.read_text(model.emplace().name);
    payload.read_text(model->revision);
  }
  return model;
}

}  // namespace nearfield::store
