#include "nearfield/semantics/sentences.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

#include "access.h"
#include "base/errors.h"
#include "input/conllu.h"

namespace nearfield::semantics {
namespace detail {

class Source {
 public:
  Source(const std::filesystem::path& path, ReadOptions options)
      : path_(path),
        file_(std::fopen(path.c_str(), "rb")),
        options_(std::move(options)),
        origin_{path.string()} {
    if (!file_) {
      fail_to("open");
    }
  }

  /// Parses the whole sentences in about the next `bytes`, reading on if those have none. Returns
  /// null at the end.
  [[nodiscard]] std::shared_ptr<Batch> next(std::size_t bytes) {
    constexpr std::size_t kStep = std::size_t{16} << 20;
    constexpr std::size_t kMostWithoutABreak = std::size_t{1} << 30;
    Cancellation cancellation(options_.timeout, options_.interrupt);
    std::string text = std::exchange(rest_, {});
    for (std::size_t end = 0, step = 1 << 16; !has_ended_; step = std::min(16 * step, kStep)) {
      cancellation.check();
      const std::size_t old = text.size();
      read_more(text, step);
      if (const std::size_t found = end_of_whole_sentences(std::string_view(text).substr(old));
          found > 0) {
        end = old + found;
      }
      if (text.size() - end > kMostWithoutABreak) {
        refuse(path_, " is not CoNLL-U: it has no blank line in 1 GiB");
      }
      if (!has_ended_ && text.size() >= bytes && end > 0) {
        rest_ = text.substr(end);
        text.resize(end);
        break;
      }
    }
    return text.empty() ? nullptr
                        : parse_conllu(std::move(text), origin_, options_.skip_bad, cancellation);
  }

 private:
  void read_more(std::string& text, std::size_t bytes) {
    const std::size_t old = text.size();
    text.resize(old + bytes);
    text.resize(old + std::fread(&text[old], 1, bytes, file_.get()));
    if (std::ferror(file_.get()) != 0) {
      if (errno != EINTR) {
        fail_to("read");
      }
      std::clearerr(file_.get());
    }
    has_ended_ = std::feof(file_.get()) != 0;
  }

  [[noreturn]] void fail_to(const char* verb) const {
    fail(ErrorCode::kStorageError, "cannot ", verb, " ", path_, ": ",
         std::generic_category().message(errno));
  }

  struct Close {
    void operator()(std::FILE* file) const noexcept { static_cast<void>(std::fclose(file)); }
  };

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Close> file_;  ///< May be a pipe.
  ReadOptions options_;
  Origin origin_;
  std::string rest_;
  bool has_ended_ = false;
};

}  // namespace detail

namespace {

/// Appends a sentence as CoNLL-U. Returns false, and adds nothing, if a word has a tab or a line
/// break.
bool add_conllu(std::string& text, const std::vector<Word>& words) {
  const std::size_t old = text.size();
  bool is_plain = true;
  std::size_t id = 0;
  for (const Word& word : words) {
    text += std::to_string(++id);
    const std::string head = std::to_string(word.head);
    for (const std::string* column :
         {&word.form, &word.lemma, &word.upos, &word.xpos, &word.feats, &head, &word.deprel}) {
      is_plain &= column->find_first_of("\t\n\r") == std::string::npos;
      text.append("\t").append(column->empty() ? "_" : *column);
    }
    text += "\t_\t_\n";
  }
  text += '\n';
  text.resize(is_plain ? text.size() : old);
  return is_plain;
}

}  // namespace

Sentences Sentences::parse(std::string conllu, const ReadOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  Origin origin;
  return Sentences(parse_conllu(std::move(conllu), origin, options.skip_bad, cancellation));
}

Sentences Sentences::read(const std::filesystem::path& path, const ReadOptions& options) {
  std::shared_ptr<detail::Batch> batch = detail::Source(path, options).next(SIZE_MAX);
  return Sentences(batch ? std::move(batch) : std::make_shared<detail::Batch>());
}

// Converts the sentences to CoNLL-U, so that there is only one parser. The line numbers in its
// messages are then turned into sentences and words.
Sentences Sentences::of(std::span<const std::vector<Word>> sentences, const ReadOptions& options) {
  Cancellation cancellation(options.timeout, options.interrupt);
  std::string text;
  std::vector<std::pair<std::size_t, std::string>> problems;
  std::vector<std::uint64_t> ends{0};  // The lines up to the end of each sentence.
  for (const std::vector<Word>& words : sentences) {
    const bool is_added = !words.empty() && add_conllu(text, words);
    if (!is_added) {
      problems.emplace_back(ends.size() - 1, words.empty() ? ": it has no words"
                                                           : ": a word has a tab or a line break");
    }
    ends.push_back(ends.back() + (is_added ? words.size() + 1 : 0));
  }
  Origin origin;
  const std::shared_ptr<detail::Batch> batch =
      parse_conllu(std::move(text), origin, true, cancellation);
  for (std::size_t index = 0; index < batch->skipped.size(); ++index) {
    const std::uint64_t line = batch->skipped_lines[index];
    const std::size_t sentence = std::ranges::lower_bound(ends, line) - ends.begin() - 1;
    const std::string& message = batch->skipped[index];
    problems.emplace_back(
        sentence, concat(", word ", line - ends[sentence], message.substr(message.find(':'))));
  }
  std::ranges::sort(problems);
  batch->skipped.clear();
  for (const auto& [sentence, what] : problems) {
    batch->skipped.push_back(concat("sentence ", sentence, what));
    if (!options.skip_bad) {
      throw Error(ErrorCode::kInvalidArgument, batch->skipped.back(), sentence);
    }
  }
  return Sentences(batch);
}

std::size_t Sentences::size() const noexcept { return batch_->size(); }
const std::vector<std::string>& Sentences::skipped() const noexcept { return batch_->skipped; }

Reader::Reader(const std::filesystem::path& path, ReadOptions options)
    : source_(std::make_unique<detail::Source>(path, std::move(options))) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

std::optional<Sentences> Reader::next() {
  constexpr std::size_t kBatchBytes = std::size_t{16} << 20;
  std::shared_ptr<const detail::Batch> batch = source_->next(kBatchBytes);
  return batch ? std::optional(detail::Access::make<Sentences>(std::move(batch))) : std::nullopt;
}

}  // namespace nearfield::semantics
