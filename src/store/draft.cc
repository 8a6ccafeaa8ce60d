#include "store/draft.h"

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
