// Writes Python values as JSON. Python's own encoder would take longer than all the rest of a
// write.
//
// Built-in types are written here. nearfield._metadata.plain says what any other value stands for.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nearfield::python {

namespace nb = nanobind;

/// Returns the text of a Python string, or nothing if it has a lone surrogate.
[[nodiscard]] std::optional<std::string_view> utf8_of(nb::handle text);

/// Whether the value is NaN. Every kind of missing value is converted to that.
[[nodiscard]] bool is_missing(nb::handle value);

class JsonEncoder {
 public:
  /// Metadata and filters are encoded alike, with two exceptions:
  /// - Metadata leaves out a key whose value is missing, and has null for one in a list. A filter
  ///   refuses a missing value.
  /// - A float32 or float16 (a narrow float) has two readings: its shortest decimal, such as 0.1,
  ///   and its exact value, 0.100000001... Metadata stores the shortest. A filter matches both,
  ///   since a record may hold either, except in the coordinates of an area.
  enum class Purpose : std::uint8_t { kMetadata, kFilter };

  explicit JsonEncoder(Purpose purpose);

  /// None, or a missing value, gives {}. Throws kInvalidArgument with a message that names the bad
  /// key, and that the caller prefixes with words such as "where has ".
  [[nodiscard]] std::string encode(nb::handle value);

 private:
  /// Returns the value as a built-in type, or as a float32 or float16 that is not NaN.
  [[nodiscard]] nb::object convert(nb::handle value) const;
  [[nodiscard]] bool is_narrow_float(nb::handle value) const noexcept;
  [[nodiscard]] double shortest_of(nb::handle narrow_float);

  /// The write functions take values that `convert` has returned.
  void write(nb::handle value, std::size_t depth);
  void write_object(nb::handle dict, std::size_t depth);
  void write_member(std::string_view key, nb::handle value, std::size_t depth);
  void write_list(nb::handle list_or_tuple, std::size_t depth);
  void write_narrow_condition(std::string_view key, nb::handle operand);
  void write_both_readings(nb::handle narrow_float);
  void write_key(std::string_view key);
  void write_string(std::string_view text);
  void write_integer(nb::handle value);
  void write_float(double value);

  /// Throws `<what> in "<the current key>"<why>`.
  [[noreturn]] void refuse_here(std::string_view what, std::string_view why = "") const;

  bool is_filter_;
  std::size_t most_bytes_;
  nb::tuple narrow_floats_;             ///< The types float32 and float16.
  std::vector<std::string_view> keys_;  ///< From the outermost to the one being written.
  std::array<char, 32> digits_{};       ///< Room to print a number.
  std::string text_;
};

}  // namespace nearfield::python
