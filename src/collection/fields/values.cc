#include "collection/fields/values.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <utility>

#include "collection/fields/specs.h"

namespace nearfield::collection {
namespace {

void check_value_offsets(std::span<const std::int64_t> offsets, std::size_t size) {
  if (!offsets.empty() && (offsets.front() < 0 || !std::ranges::is_sorted(offsets) ||
                           std::cmp_greater(offsets.back(), size))) {
    refuse("the offsets must ascend, and lie from 0 to ", size);
  }
}

void check_places(std::span<const std::size_t> places, std::size_t records, const char* name) {
  if (std::ranges::adjacent_find(places, std::greater_equal()) != places.end() ||
      (!places.empty() && places.back() >= records)) {
    refuse(name, " must ascend without repeats, and be below ", records, ", the number of ids");
  }
}

}  // namespace

std::size_t count_of(const Values& values) {
  if (const auto* matrix = std::get_if<MatrixView>(&values)) {
    return matrix->rows;
  }
  const auto* sparse = std::get_if<SparseView>(&values);
  return sparse != nullptr ? sparse->size() : std::get<MultiView>(values).size();
}

Values slice_of(const Values& values, std::size_t first, std::size_t count) {
  if (const auto* matrix = std::get_if<MatrixView>(&values)) {
    return count == matrix->rows ? *matrix : matrix->slice(first, count);
  }
  if (const auto* sparse = std::get_if<SparseView>(&values)) {
    return SparseView{sparse->offsets.subspan(first, count + 1), sparse->indices, sparse->weights};
  }
  const auto& multi = std::get<MultiView>(values);
  return MultiView{multi.offsets.subspan(first, count + 1), multi.vectors};
}

void check_values(const FieldValues& given, const Field& field, std::size_t records) {
  if (const auto* text = std::get_if<Text>(&field)) {
    refuse("a Text field takes no vectors; give its text in the metadata, under \"", text->key,
           "\"");
  }
  // Values and Field list their kinds in the same order.
  constexpr std::array kValueNames{"dense vectors", "sparse vectors", "multi-vectors"};
  const std::size_t count = count_of(given.values);
  if (count > 0 && given.values.index() != field.index()) {
    refuse("a ", kind_of(field), " field takes ", kValueNames.at(field.index()), ", not ",
           kValueNames.at(given.values.index()));
  }
  if (const std::size_t wanted = given.records ? given.records->size() : records; count != wanted) {
    refuse("there are ", wanted, given.records ? " records with the field" : " ids", ", but ",
           count, " vectors");
  }
  check_places(given.records.value_or(std::span<const std::size_t>()), records, "records");
  check_places(given.removed, records, "removed");
  check_places(given.embedded, records, "embedded");
  if (const auto* sparse = std::get_if<SparseView>(&given.values)) {
    if (sparse->indices.size() != sparse->weights.size()) {
      refuse("there are ", sparse->indices.size(), " indices, but ", sparse->weights.size(),
             " weights");
    }
    check_value_offsets(sparse->offsets, sparse->indices.size());
  } else if (const auto* multi = std::get_if<MultiView>(&given.values)) {
    check_value_offsets(multi->offsets, multi->vectors.rows);
  }
}

std::string cause_of(const Error& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(message.find(' ', message.find(' ') + 1) + 1));
}

}  // namespace nearfield::collection
