#include "collection/search/typed_column.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "collection/filter/value.h"
#include "collection/search/bulk.h"

namespace nearfield::collection {
namespace {

using Type = Column::Type;
using Cells = std::span<const Cell>;

bool is_present(const Cell& cell) { return cell.has_value(); }

/// A set of types, with a bit for each.
constexpr unsigned bit_of(Type type) { return 1U << static_cast<unsigned>(type); }

/// The types that hold a value unchanged.
unsigned types_for(dom::element value) {
  const auto if_exact = [&] { return value_of(value).remainder == 0 ? bit_of(Type::kFloat64) : 0; };
  switch (value.type()) {
    case dom::element_type::BOOL:
      return bit_of(Type::kBool);
    case dom::element_type::INT64:
      return bit_of(Type::kInt64) | (value.is_uint64() ? bit_of(Type::kUint64) : 0) | if_exact();
    case dom::element_type::UINT64:
      return bit_of(Type::kUint64) | if_exact();
    case dom::element_type::DOUBLE:
      return bit_of(Type::kFloat64);
    case dom::element_type::STRING:
      return bit_of(Type::kText);
    case dom::element_type::ARRAY:
      return bit_of(Type::kList);
    default:
      return bit_of(Type::kStruct);
  }
}

Type common_type(Cells cells) {
  unsigned types = ~0U;
  bool has_floats = false;
  for (const Cell& cell : cells) {
    if (cell) {
      types &= types_for(*cell);
      has_floats = has_floats || cell->type() == dom::element_type::DOUBLE;
    }
  }
  for (const Type type : {Type::kNull, Type::kBool, Type::kInt64, Type::kUint64, Type::kText,
                          Type::kList, Type::kStruct}) {
    if ((types & bit_of(type)) != 0) {
      return type;
    }
  }
  return has_floats && (types & bit_of(Type::kFloat64)) != 0 ? Type::kFloat64 : Type::kJson;
}

template <class T>
Column scalar_column(Cells cells, Type type) {
  Column column{.type = type, .bytes = allocate_array<std::uint8_t>(cells.size() * sizeof(T))};
  std::ranges::transform(cells, reinterpret_cast<T*>(column.bytes.data()),
                         [](const Cell& cell) { return cell ? static_cast<T>(*cell) : T{}; });
  return column;
}

Column string_column(Cells cells, Cancellation& cancellation) {
  std::vector<std::string_view> texts(cells.size());
  std::ranges::transform(cells, texts.begin(), [](const Cell& cell) {
    return cell ? static_cast<std::string_view>(*cell) : std::string_view();
  });
  return text_column(texts, Type::kText, cancellation);
}

Column json_column(Cells cells, Cancellation& cancellation) {
  constexpr std::size_t kCellsPerTask = 1024;
  std::vector<std::string> texts(cells.size());
  for_each_range(cells.size(), kCellsPerTask, cancellation, [&](const TaskRange& range) {
    for (std::size_t i = range.first; i < range.end; ++i) {
      if (const Cell& cell = cells[i]) {
        append_json(texts[i], *cell);
      }
    }
  });
  return text_column(std::vector<std::string_view>(texts.begin(), texts.end()), Type::kJson,
                     cancellation);
}

Column list_column(Cells cells, Cancellation& cancellation) {
  Column column{.type = Type::kList, .offsets = allocate_array<std::int64_t>(cells.size() + 1)};
  std::int64_t* offset = column.offsets.data();
  *offset = 0;
  std::vector<Cell> elements;
  for (const Cell& cell : cells) {
    if (cell) {
      for (const dom::element element : dom::array(*cell)) {
        elements.push_back(cell_of(element));
      }
    }
    *++offset = std::ssize(elements);
  }
  column.children.push_back(typed_column("item", elements, cancellation));
  return column;
}

/// Returns nothing unless all the objects have the same keys, of which there is at least one. A
/// struct would show a key that an object lacks as null.
std::optional<Column> struct_column(Cells cells, Cancellation& cancellation) {
  struct Field {
    std::string_view key;
    std::vector<Cell> cells;
  };
  std::vector<Field> fields;
  std::unordered_map<std::string_view, std::size_t> field_of;
  const Cell& first = *std::ranges::find_if(cells, is_present);
  for (const dom::key_value_pair member : dom::object(first.value())) {
    if (field_of.try_emplace(member.key, fields.size()).second) {
      fields.push_back({member.key, {}});
    }
  }
  if (fields.empty()) {
    return std::nullopt;
  }
  for (std::size_t row = 0; row < cells.size(); ++row) {
    const Cell& cell = cells[row];
    if (!cell) {
      continue;
    }
    std::size_t keys = 0;
    for (const dom::key_value_pair member : dom::object(*cell)) {
      const auto field = field_of.find(member.key);
      if (field == field_of.end()) {
        return std::nullopt;
      }
      std::vector<Cell>& values = fields[field->second].cells;
      keys += values.size() <= row ? 1 : 0;  // The last of a repeated key is the one that counts.
      values.resize(row + 1);
      values[row] = cell_of(member.value);
    }
    if (keys != fields.size()) {
      return std::nullopt;
    }
  }
  Column column{.type = Type::kStruct};
  for (Field& field : fields) {
    field.cells.resize(cells.size());
    column.children.push_back(typed_column(std::string(field.key), field.cells, cancellation));
  }
  return column;
}

Column values_column(Cells cells, Cancellation& cancellation) {
  switch (const Type type = common_type(cells)) {
    case Type::kNull:
      return {};
    case Type::kBool:
      return scalar_column<bool>(cells, type);
    case Type::kInt64:
      return scalar_column<std::int64_t>(cells, type);
    case Type::kUint64:
      return scalar_column<std::uint64_t>(cells, type);
    case Type::kFloat64:
      return scalar_column<double>(cells, type);
    case Type::kText:
      return string_column(cells, cancellation);
    case Type::kList:
      return list_column(cells, cancellation);
    case Type::kStruct:
      if (std::optional<Column> column = struct_column(cells, cancellation)) {
        return *std::move(column);
      }
      break;
    default:
      break;
  }
  return json_column(cells, cancellation);
}

}  // namespace

Column typed_column(std::string name, Cells cells, Cancellation& cancellation) {
  cancellation.check();
  Column column = values_column(cells, cancellation);
  column.name = std::move(name);
  column.size = cells.size();
  if (!std::ranges::all_of(cells, is_present)) {
    column.is_valid = allocate_array<std::uint8_t>(cells.size());
    std::ranges::transform(cells, column.is_valid.data(), is_present);
  }
  return column;
}

}  // namespace nearfield::collection
