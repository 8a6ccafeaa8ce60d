#include "store/hnswlib_reader.h"

#include <algorithm>
#include <limits>

#include "base/errors.h"
#include "nearfield/index.h"
#include "nearfield/types.h"

namespace nearfield::store {

HnswlibReader::HnswlibReader(const std::filesystem::path& path, std::uint32_t most_layers,
                             Cancellation& cancellation)
    : file_(path) {
  if (file_.size() < sizeof(header_)) {
    fail_as_damaged("it is too short for a header");
  }
  header_ = file_.read<HnswlibHeader>();
  check_header();
  file_.seek(sizeof(header_) + header_.count * header_.record_bytes);
  read_upper_lists(most_layers, cancellation);
  check_levels();
  file_.seek(sizeof(header_));
}

void HnswlibReader::fail_as_damaged(const std::string& damage) const {
  fail(ErrorCode::kStorageError, file_.path(), " is damaged, or is not an hnswlib index: ", damage);
}

void HnswlibReader::check_header() const {
  const HnswlibHeader& header = header_;
  constexpr std::uint64_t kMostCounted = 0xFFFF;
  const bool adds_up = header.list_offset == 0 && header.m <= kMostCounted &&
                       header.upper_degree == header.m && header.base_degree == 2 * header.m &&
                       header.vector_offset == hnswlib_list_bytes(header.base_degree) &&
                       header.label_offset > header.vector_offset &&
                       header.label_offset % sizeof(float) == 0 &&
                       header.record_bytes - sizeof(std::uint64_t) == header.label_offset &&
                       header.count <= header.capacity;
  if (!adds_up) {
    fail_as_damaged("its header contradicts itself");
  }
  if (header.m < 2 || header.m > kMaxM || dim() > kMaxDim || header.count > kMaxRows) {
    fail(ErrorCode::kStorageError, file_.path(), " has M = ", header.m, " and ", header.count,
         " x ", dim(), " values, but the limits are M from 2 to ", kMaxM, " and ", kMaxRows, " x ",
         kMaxDim);
  }
  if (header.count > file_.remaining() / (header.record_bytes + sizeof(std::uint32_t))) {
    fail_as_damaged(concat("it is too short for its ", header.count, " elements"));
  }
  if (header.count > 0 && (header.entry >= header.count || header.top_level < 0)) {
    fail_as_damaged("its entry point is not one of its elements");
  }
}

void HnswlibReader::read_upper_lists(std::uint32_t most_layers, Cancellation& cancellation) {
  const std::size_t m = header_.m;
  std::vector<std::uint32_t> list(m);
  for (std::uint32_t element = 0; element < header_.count; ++element) {
    cancellation.check();
    const auto bytes = file_.read<std::uint32_t>();
    const std::uint64_t level = bytes / hnswlib_list_bytes(m);
    const auto top_level = static_cast<std::uint64_t>(header_.top_level);
    if (bytes % hnswlib_list_bytes(m) != 0 || level > top_level ||
        (element == header_.entry && level != top_level)) {
      fail_as_damaged(concat("element ", element, " has an impossible level"));
    }
    for (std::uint64_t layer = 1; layer <= level; ++layer) {
      read_list(element, list, 0);
      if (layer < most_layers) {
        upper_.insert(upper_.end(), list.begin(), list.end());
      }
    }
    if (upper_.size() / m > std::numeric_limits<std::uint32_t>::max()) {
      fail_as_damaged("it has too many upper lists");
    }
    starts_.push_back(static_cast<std::uint32_t>(upper_.size() / m));
  }
  if (file_.remaining() > 0) {
    fail_as_damaged(concat(file_.remaining(), " bytes follow its last element"));
  }
}

void HnswlibReader::check_levels() const {
  for (std::uint32_t element = 0; element < header_.count; ++element) {
    for (std::size_t list = starts_[element]; list < starts_[element + 1]; ++list) {
      const std::size_t layer = list - starts_[element] + 1;
      for (const std::uint32_t other : upper_lists().subspan(list * header_.m, header_.m)) {
        if (other != kNoElement && starts_[other + 1] - starts_[other] < layer) {
          fail_as_damaged(concat("element ", element, " has an edge that leaves its layer"));
        }
      }
    }
  }
}

std::uint32_t HnswlibReader::read_list(std::uint32_t owner, std::span<std::uint32_t> list,
                                       std::uint32_t flags) {
  const auto head = file_.read<std::uint32_t>();
  file_.read(std::as_writable_bytes(list));
  const std::uint32_t count = head & ~flags;
  if (count > list.size()) {
    fail_as_damaged(concat("element ", owner, " has more edges than it has room for"));
  }
  auto end = list.begin();
  for (const std::uint32_t other : list.first(count)) {
    if (other >= header_.count) {
      fail_as_damaged(concat("element ", owner, " has an edge to one that does not exist"));
    }
    if (other != owner && std::find(list.begin(), end, other) == end) {
      *end++ = other;
    }
  }
  std::fill(end, list.end(), kNoElement);
  return head & flags;
}

HnswlibReader::Element HnswlibReader::read_element(std::span<std::uint32_t> list,
                                                   std::span<float> vector) {
  const bool is_deleted = read_list(next_element_++, list, kHnswlibDeleted) != 0;
  file_.read(std::as_writable_bytes(vector));
  return {.label = file_.read<std::uint64_t>(), .is_deleted = is_deleted};
}

}  // namespace nearfield::store
