// Moves stored rows to and from a file: vectors, or codes with their factors.
#pragma once

#include <cstddef>
#include <cstdint>

#include "index/build/corpus_builder.h"
#include "index/filter/bitmap.h"
#include "store/frames.h"

namespace nearfield::index {

/// Writes the corpus's own rows from `first` on, and not its originals. With `kept`, only those.
void write_rows(store::FrameWriter& frames, const CorpusImpl& corpus, std::uint32_t first,
                const Bitmap* kept, const Progress& progress, Cancellation& cancellation);

/// How many rows of this format the changes have.
[[nodiscard]] std::size_t count_rows(const store::Changes& changes,
                                     const compute::RowFormat& format);

/// Gives the builder those rows: where they are, if the file is mapped and the builder can adopt
/// them. Throws kStorageError unless there are `count`, and all are valid.
void read_rows(const store::Changes& changes, const compute::RowFormat& format, std::size_t count,
               bool are_originals, CorpusBuilder& builder, const Progress& progress);

}  // namespace nearfield::index
