// Converts the vectors of text files. Splitting them and casting the parts, as Arrow would, takes
// over twice as long as std::from_chars, and is most of the time of an import.

#include <algorithm>
#include <charconv>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "arguments.h"
#include "gil.h"
#include "json_encoder.h"
#include "module.h"
#include "ndarray.h"

namespace nearfield::python {
namespace {

/// Appends the numbers of a text such as "[1, 2]" or, without `has_commas`, "1 2". Returns whether
/// it has only those.
bool append_numbers(std::string_view text, bool has_commas, std::vector<float>& numbers) {
  constexpr std::string_view kAround = "[](){} \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kAround)));
  const char* next = text.data();
  const char* end = next + (text.find_last_not_of(kAround) + 1);
  const auto after_spaces = [end](const char* from) {
    return std::find_if_not(from, end,
                            [](char one) { return one == ' ' || one == '\n' || one == '\t'; });
  };
  while (true) {
    const auto [stop, error] = std::from_chars(next, end, numbers.emplace_back());
    if (error != std::errc() || stop == end) {
      return error == std::errc();
    }
    next = after_spaces(stop);
    if (has_commas ? *next != ',' : next == stop) {
      return false;
    }
    next = has_commas ? after_spaces(next + 1) : next;
  }
}

/// Returns the elements of all the vectors, or none unless each has as many as the first.
std::vector<float> parse_all(const std::vector<std::string_view>& texts) {
  const bool has_commas = texts.front().find(',') != std::string_view::npos;
  constexpr std::size_t kUsualWidth = 8;
  std::size_t bytes = 0;
  for (const std::string_view text : texts) {
    bytes += text.size();
  }
  std::vector<float> numbers;
  numbers.reserve(bytes / kUsualWidth);
  std::size_t dim = 0;
  for (std::size_t row = 0; row < texts.size(); ++row) {
    if (!append_numbers(texts[row], has_commas, numbers)) {
      return {};
    }
    dim = row == 0 ? numbers.size() : dim;
    if (numbers.size() != (row + 1) * dim) {
      return {};
    }
  }
  return numbers;
}

hint::Any parse_vectors(const nb::typed<nb::list, nb::any>& cells) {
  const nb::tuple held(cells);
  std::vector<std::string_view> texts;
  for (const nb::handle cell : held) {
    const auto text = PyUnicode_Check(cell.ptr()) ? utf8_of(cell) : std::nullopt;
    if (!text) {
      return nb::none();
    }
    texts.push_back(*text);
  }
  const auto numbers = std::make_shared<std::vector<float>>();
  if (!texts.empty()) {
    *numbers = without_gil([&] { return parse_all(texts); });
  }
  if (numbers->empty()) {
    return nb::none();
  }
  MatrixView view = MatrixView::of(*numbers);
  view.owner = numbers;
  return to_numpy(reshaped(view, {texts.size(), numbers->size() / texts.size()}));
}

}  // namespace

void bind_printed_vectors(nb::module_& module) {
  module.def("_parse_vectors", parse_vectors, parameter("cells"),
             "Return the matrix that a list of texts has, or None if any is out of the ordinary.");
}

}  // namespace nearfield::python
