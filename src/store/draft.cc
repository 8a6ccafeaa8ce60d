#include "store/draft.h"

#include <algorithm>
#include <span>

namespace nearfield::store {

Draft::Draft(const std::filesystem::path& path, const Identity& identity,
             Cancellation& cancellation, const platform::File* source, Author author)
    : replacement_(path, cancellation, source, author),
      author_(author),
      head_(start_file(replacement_.file(), identity)) {}

void Draft::append(Cancellation& cancellation, const Writing& fill) {
  const platform::File& file = replacement_.file();
  FrameWriter frames(file, head_.durable, cancellation);
  if (author_ == Author::kBackground) {
    frames.sync_every(std::uint64_t{8} << 20);
  }
  fill(frames);
  const Position commit = frames.commit();
  head_.advance(file, commit);
  head_.advance(file, commit);
  file.sync();
}

void Draft::list_dropped_rows(std::vector<std::uint32_t> rows, Cancellation& cancellation) {
  // A small file loads about as quickly as a thread starts, and a long list would waste space.
  const Bytes list = std::as_bytes(std::span(rows));
  if (head_.durable.end >= std::max<std::uint64_t>(kLargeCommitBytes, 64 * list.size())) {
    std::ranges::sort(rows);
    append(cancellation, [&](FrameWriter& frames) { frames.add(FrameType::kDroppedRows, list); });
    has_dropped_rows_ = true;
  }
}

void Draft::name_origin(Position old_end, Cancellation& cancellation) {
  if (has_dropped_rows_) {
    append(cancellation,
           [&](FrameWriter& frames) { frames.add(FrameType::kOrigin, bytes_of(old_end)); });
  }
}

void Draft::map(Cancellation& cancellation, const Reading& load) {
  const platform::File& file = replacement_.file();
  Mapper mapper(replacement_.draft_path(), file.id());
  Commits commits(file, start_of(head_.identity), /*is_whole=*/true, cancellation, &mapper);
  commits.scan(head_.durable.end, Commits::Trust::kDurable);
  if (commits.end() != head_.durable) {
    commits.fail_as_damaged("its new copy does not read back as it was written");
  }
  load(commits);
}

}  // namespace nearfield::store
