#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nearfield/types.h"

namespace nearfield::semantics {

namespace detail {
struct Access;
struct Batch;
class Source;
}  // namespace detail

inline constexpr std::size_t kMaxWords = 4096;  ///< The most words in a sentence.

/// A word of a Universal Dependencies tree, with the columns of CoNLL-U that the analyzer reads.
/// Words are numbered from 1, here and in all results.
struct Word {
  std::string form{};
  std::string lemma{};
  std::string upos{};
  std::size_t head = 0;  ///< 0 for the root.
  std::string deprel{};
  std::string xpos{};   ///< A Penn Treebank tag. Without one, `feats` is used instead.
  std::string feats{};  ///< As in "Tense=Past|VerbForm=Part".
};

struct ReadOptions {
  /// Whether to leave out a malformed sentence, and list it in `skipped`. Otherwise reading throws
  /// kInvalidArgument, whose row is the line number.
  bool skip_bad = false;
  Timeout timeout{};
  Interrupt interrupt{};
};

/// Checked trees, ready to be analysed. Immutable; copies share the memory.
class Sentences {
 public:
  /// Parse CoNLL-U text, and read a whole CoNLL-U file.
  [[nodiscard]] static Sentences parse(std::string conllu, const ReadOptions& options = {});
  [[nodiscard]] static Sentences read(const std::filesystem::path& path,
                                      const ReadOptions& options = {});
  /// Makes sentences from words in memory. An error's row is the sentence's position.
  [[nodiscard]] static Sentences of(std::span<const std::vector<Word>> sentences,
                                    const ReadOptions& options = {});

  [[nodiscard]] std::size_t size() const noexcept;
  /// A message for each sentence that was left out.
  [[nodiscard]] const std::vector<std::string>& skipped() const noexcept;

 private:
  friend detail::Access;
  explicit Sentences(std::shared_ptr<const detail::Batch> batch) : batch_(std::move(batch)) {}

  std::shared_ptr<const detail::Batch> batch_;
};

/// Reads a CoNLL-U file, or a pipe, some megabytes at a time. For one thread at a time.
class Reader {
 public:
  /// Throws kStorageError if the file cannot be opened. A timeout applies to each batch.
  explicit Reader(const std::filesystem::path& path, ReadOptions options = {});
  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  /// Returns the next batch, or nullopt at the end.
  [[nodiscard]] std::optional<Sentences> next();

 private:
  std::unique_ptr<detail::Source> source_;
};

}  // namespace nearfield::semantics
