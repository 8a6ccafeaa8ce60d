#include <array>
#include <string>

#include "base/errors.h"
#include "nearfield/quantized.h"
#include "nearfield/types.h"

namespace nearfield {
namespace {

/// An enumeration's names, in the order of its values.
template <std::size_t kCount>
struct Names {
  std::string_view argument;
  std::array<std::string_view, kCount> values;
};

constexpr Names<4> names_of(Metric /*tag*/) {
  return {"metric", {"cosine", "dot", "euclidean", "hamming"}};
}
constexpr Names<5> names_of(Storage /*tag*/) {
  return {"storage", {"f32", "f16", "int8", "pq", "bit"}};
}
constexpr Names<3> names_of(Originals /*tag*/) { return {"originals", {"host", "device", "none"}}; }
constexpr Names<2> names_of(Index /*tag*/) { return {"index", {"flat", "hnsw"}}; }
constexpr Names<3> names_of(Method /*tag*/) { return {"method", {"scan", "walk", "score"}}; }
constexpr Names<3> names_of(Output /*tag*/) { return {"output", {"auto", "host", "device"}}; }

template <class Enum>
std::string_view name_of(Enum value) noexcept {
  const auto names = names_of(value).values;
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names[index] : "unknown";
}

}  // namespace

std::string_view to_string(Metric metric) noexcept { return name_of(metric); }
std::string_view to_string(Storage storage) noexcept { return name_of(storage); }
std::string_view to_string(Originals originals) noexcept { return name_of(originals); }
std::string_view to_string(Index index) noexcept { return name_of(index); }
std::string_view to_string(Method method) noexcept { return name_of(method); }
std::string_view to_string(Output output) noexcept { return name_of(output); }

template <class Enum>
Enum from_string(std::string_view name) {
  const auto names = names_of(Enum{});
  std::string choices;
  for (std::size_t index = 0; index < names.values.size(); ++index) {
    if (names.values[index] == name) {
      return static_cast<Enum>(index);
    }
    choices.append(index == 0 ? "\"" : ", \"").append(names.values[index]).append("\"");
  }
  refuse(names.argument, " is \"", name, "\", but it must be one of: ", choices);
}

template Metric from_string<Metric>(std::string_view);
template Storage from_string<Storage>(std::string_view);
template Originals from_string<Originals>(std::string_view);
template Index from_string<Index>(std::string_view);
template Method from_string<Method>(std::string_view);
template Output from_string<Output>(std::string_view);

std::string to_string(Location location) {
  switch (location.kind) {
    case Location::Kind::kHost:
      return "cpu";
    case Location::Kind::kHip:
      return concat("hip:", location.ordinal);
    case Location::Kind::kVulkan:
      return concat("vulkan:", location.ordinal);
    default:
      return concat("cuda:", location.ordinal);
  }
}

std::string_view version() noexcept { return NEARFIELD_VERSION; }

}  // namespace nearfield
