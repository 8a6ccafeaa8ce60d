// The model file, which docs/reference/semantics.md specifies.
#include "model/model.h"

#include <simdjson.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/errors.h"
#include "store/files.h"

namespace nearfield::semantics {
namespace {

constexpr std::array<char, 12> kSignature{'n', 'e', 'a', 'r', 'f', 'i',
                                          'e', 'l', 'd', 'S', 'R', 'L'};
constexpr std::uint32_t kFormat = 1;

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(Entry) == 12 && sizeof(Sense) == 36 && sizeof(Reading) == 16 &&
              sizeof(Frame) == 32);

struct Header {
  std::array<char, 12> signature;
  std::uint32_t format;
  std::uint64_t checksum;  ///< Covers all that follows the header.
};

/// Calls `visit(table)` in the order of the file.
template <class AnyModel, class Names, class Visit>
void for_tables(AnyModel& model, Names& names, Visit visit) {
  visit(names);
  visit(model.entries);
  visit(model.senses);
  visit(model.readings);
  visit(model.frames);
  visit(model.sense_weights);
  visit(model.role_weights);
}

template <class Table>
bool fits(std::uint64_t first, std::uint64_t count, const Table& table) {
  return first + count <= table.size();
}

template <class Table>
bool is_hash_table(const Table& table) {
  return std::has_single_bit(table.size()) && table.size() <= std::size_t{1} << 31;
}

bool are_names(const Model& model, std::span<const Theta> thetas) {
  return std::ranges::max(thetas) < model.names.size();
}

bool is_sound(const Model& model, const Entry& entry) {
  return entry.senses <= kMostSenses && fits(entry.first_sense, entry.senses, model.senses);
}

bool is_sound(const Model& model, const Sense& sense) {
  if (!fits(sense.roleset, 1, model.names) || !are_names(model, sense.thetas) ||
      !fits(sense.first_reading, sense.readings, model.readings)) {
    return false;
  }
  // Bound the work: a verb tries all these frames. Its readings are of distinct classes, so no
  // frame repeats.
  std::uint64_t frames = 0;
  for (const Reading& reading :
       std::span(model.readings).subspan(sense.first_reading, sense.readings)) {
    frames += reading.frames;
  }
  const bool fits_a_cell = model.names[sense.roleset].find_first_of("\t\n\r") == std::string::npos;
  return frames <= model.frames.size() && fits_a_cell;
}

bool is_sound(const Model& model, const Reading& reading) {
  return fits(reading.name, 1, model.names) && are_names(model, reading.thetas) &&
         fits(reading.first_frame, reading.frames, model.frames);
}

bool is_sound(const Model& model, const Frame& frame) {
  return fits(frame.name, 1, model.names) && are_names(model, frame.obliques) &&
         are_names(model,
                   std::array{frame.subject, frame.first_object, frame.last_object, frame.clause});
}

/// Whether every index stays within its table. A checksum does not prove that, since anyone can
/// write one.
bool is_sound(const Model& model) {
  std::uint64_t readings = 0;  // No two senses share a reading.
  for (const Sense& sense : model.senses) {
    readings += sense.readings;
  }
  const auto are_sound = [&](const auto& table) {
    return std::ranges::all_of(table, [&](const auto& one) { return is_sound(model, one); });
  };
  return is_hash_table(model.entries) && is_hash_table(model.sense_weights) &&
         is_hash_table(model.role_weights) && !model.senses.empty() &&
         std::ranges::count(model.entries, 0U, &Entry::lemma) > 0 &&
         readings <= model.readings.size() && are_sound(model.entries) && are_sound(model.senses) &&
         are_sound(model.readings) && are_sound(model.frames);
}

}  // namespace

unsigned label_of(std::string_view role) {
  return static_cast<unsigned>(std::ranges::find(kRoleNames, role) - kRoleNames.begin()) % kLabels;
}

void Model::save(const std::filesystem::path& path) const {
  std::vector<char> joined;
  for (const std::string& name : names) {
    joined.insert(joined.end(), name.c_str(), name.c_str() + name.size() + 1);
  }
  std::vector<std::byte> body;
  for_tables(*this, joined, [&](const auto& table) {
    const std::uint64_t count = table.size();
    for (const std::span bytes : {std::as_bytes(std::span<const std::uint64_t>(&count, 1)),
                                  std::as_bytes(std::span(table))}) {
      body.insert(body.end(), bytes.begin(), bytes.end());
    }
  });
  store::ReplacementFile file(path);
  file.write_value(Header{kSignature, kFormat, XXH3_64bits(body.data(), body.size())});
  file.write(body);
  file.commit();
}

Model Model::load(const std::filesystem::path& path) {
  const auto fail_as = [&](const auto&... what) {
    fail(ErrorCode::kStorageError, path, " ", what...);
  };
  store::InputFile file(path);
  const auto header = file.size() >= sizeof(Header) ? file.read<Header>() : Header{};
  if (header.signature != kSignature) {
    fail_as("is not a nearfield model file");
  }
  if (header.format != kFormat) {
    fail_as("has format ", header.format, ", but this version of nearfield reads only format ",
            kFormat, "; a newer one may read it");
  }
  std::vector<std::byte> body(file.remaining());
  file.read(body);
  if (XXH3_64bits(body.data(), body.size()) != header.checksum) {
    fail_as("is damaged: its checksum is wrong");
  }

  Model model;
  std::vector<char> joined;
  std::span<const std::byte> rest = body;
  const auto take = [&](std::uint64_t count, std::size_t size) {
    if (count > rest.size() / size) {
      fail_as("is damaged: a table is shorter than it says");
    }
    return std::exchange(rest, rest.subspan(count * size)).first(count * size);
  };
  for_tables(model, joined, [&]<class T>(std::vector<T>& table) {
    std::uint64_t count = 0;
    std::memcpy(&count, take(1, sizeof(count)).data(), sizeof(count));
    const std::span bytes = take(count, sizeof(T));
    table.resize(count);
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(table)).begin());
  });
  for (auto first = joined.begin(); first != joined.end();) {
    const auto last = std::find(first, joined.end(), '\0');
    model.names.emplace_back(first, last);
    first = last + (last != joined.end() ? 1 : 0);
  }
  if (!rest.empty() || !is_sound(model) || !simdjson::validate_utf8(joined.data(), joined.size())) {
    fail_as("is damaged: its tables do not agree");
  }
  return model;
}

}  // namespace nearfield::semantics
