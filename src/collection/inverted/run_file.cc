#include "collection/inverted/run_file.h"

#include <algorithm>
#include <functional>

#include "collection/inverted/merge_runs.h"

namespace nearfield::collection {
namespace {

struct RunHeader {
  std::uint64_t fingerprint;
  std::uint32_t documents;
  std::uint32_t terms;
  std::uint64_t postings;
};
static_assert(sizeof(RunHeader) == 24);

void write_arrays(store::FrameWriter& frames, const RunArrays& arrays, std::uint64_t fingerprint) {
  const RunHeader header{fingerprint, static_cast<std::uint32_t>(arrays.rows.size()),
                         static_cast<std::uint32_t>(arrays.terms.size()), arrays.weights.size()};
  frames.begin(store::FrameType::kPostings, sizeof(header) + arrays.bytes());
  const auto write = [&](const auto&... array) {
    (frames.write(std::as_bytes(std::span(array))), ...);
  };
  frames.write(store::bytes_of(header));
  write(arrays.terms, arrays.ends, arrays.rows, arrays.lengths, arrays.weights, arrays.documents);
}

template <class Range>
bool ascends_strictly(const Range& range) {
  return std::ranges::adjacent_find(range, std::greater_equal<>()) == range.end();
}

bool has_valid_postings(const RunArrays& arrays) {
  std::uint32_t begin = 0;
  for (const std::uint32_t end : arrays.ends) {
    if (end <= begin || end > arrays.documents.size() ||
        !ascends_strictly(std::span(arrays.documents).subspan(begin, end - begin)) ||
        arrays.documents[end - 1] >= arrays.rows.size()) {
      return false;
    }
    begin = end;
  }
  return begin == arrays.documents.size();
}

}  // namespace

void write_run(store::FrameWriter& frames, const LiveRun& run, std::uint64_t fingerprint) {
  if (!run.has_removals()) {
    write_arrays(frames, run.arrays(), fingerprint);
  } else {
    write_arrays(frames, merge_runs({&run, 1}), fingerprint);
  }
}

std::uint64_t run_file_bytes(const LiveRun& run) noexcept {
  return sizeof(RunHeader) + run.arrays().bytes();
}

StoredRun read_run(const store::Changes& changes, store::Payload& payload, std::uint32_t rows) {
  const auto header = payload.read<RunHeader>();
  if (header.documents == 0 || header.documents > kMaxRunDocuments ||
      header.terms > header.postings || header.postings > payload.size() / sizeof(float)) {
    changes.fail_as_damaged("a postings frame has an impossible size");
  }
  const auto read = [&](auto& array, std::size_t size) {
    array.resize(size);
    payload.read(std::as_writable_bytes(std::span(array)));
  };
  RunArrays arrays;
  read(arrays.terms, header.terms);
  read(arrays.ends, header.terms);
  read(arrays.rows, header.documents);
  read(arrays.lengths, header.documents);
  read(arrays.weights, header.postings);
  read(arrays.documents, header.postings);
  for (std::uint32_t& row : arrays.rows) {
    row = changes.readers_row(row);
  }
  if (!ascends_strictly(arrays.rows) || arrays.rows.back() >= rows) {
    changes.fail_as_damaged("its postings do not agree with its rows");
  }
  if (!ascends_strictly(arrays.terms) || !has_valid_postings(arrays)) {
    changes.fail_as_damaged("its postings are out of order, or out of range");
  }
  return {header.fingerprint, std::move(arrays)};
}

}  // namespace nearfield::collection
