#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "store/files.h"
#include "store/head.h"

namespace nearfield::store {

using Reading = std::function<void(const Changes&)>;
using Writing = std::function<void(FrameWriter&)>;

/// A collection's new file, which nobody else sees until it is renamed. If a method throws, the
/// draft must be dropped.
class Draft {
 public:
  using Author = ReplacementFile::Author;

  /// The last two are as for a ReplacementFile.
  Draft(const std::filesystem::path& path, const Identity& identity, Cancellation& cancellation,
        const platform::File* source = nullptr, Author author = Author::kCall);

  /// Adds a commit, and syncs it.
  void append(Cancellation& cancellation, const Writing& fill);
  /// Says that the draft is a compaction: it will have the records of the file that it replaces,
  /// without these rows. Readers of that file can then go on while they load the draft.
  void list_dropped_rows(std::vector<std::uint32_t> rows, Cancellation& cancellation);
  /// Ends a compaction of a file whose last commit is `old_end`. Does nothing to another draft.
  void name_origin(Position old_end, Cancellation& cancellation);
  /// Loads all its commits, mapped.
  void map(Cancellation& cancellation, const Reading& load);

  [[nodiscard]] const Head& head() const noexcept { return head_; }
  [[nodiscard]] ReplacementFile& replacement() noexcept { return replacement_; }

 private:
  ReplacementFile replacement_;
  Author author_;
  Head head_;
  bool has_dropped_rows_ = false;
};

}  // namespace nearfield::store
