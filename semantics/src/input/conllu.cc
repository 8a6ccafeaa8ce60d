// The text is cut at blank lines into pieces, which threads parse in parallel.
#include "input/conllu.h"

#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/parallel.h"
#include "input/lemmas.h"
#include "input/tokens.h"
#include "nearfield/semantics/sentences.h"

namespace nearfield::semantics {
namespace {

using detail::Batch;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kPieceBytes = std::size_t{256} << 10;
constexpr std::size_t kMostSentenceBytes = std::size_t{1} << 30;

std::optional<std::size_t> number_in(std::string_view text) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

/// Whether an ID is a multiword range such as "3-4", or an empty node such as "8.1".
bool is_range_or_empty_node(std::string_view id) {
  const std::size_t mark = id.find_first_of("-.");
  return mark != std::string_view::npos && number_in(id.substr(0, mark)) &&
         number_in(id.substr(mark + 1));
}

/// Whether a block has comments, and nothing else, up to its first blank line.
bool is_remark(std::string_view block) {
  const bool has_comment = block.starts_with('#');
  while (block.starts_with('#')) {
    static_cast<void>(take_line(block));
  }
  return has_comment && is_blank(take_line(block));
}

std::string quoted(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  return text.size() <= kLongest ? concat('"', text, '"') : "a long text";
}

struct Problem {
  std::uint64_t line;  ///< From 0, in the piece.
  std::string what;
};

/// The sentences of some of the text, with tokens and predicates numbered from 0.
class Piece {
 public:
  Piece(std::string_view whole, std::size_t first, std::size_t end)
      : start_(whole.data()), rest_(whole.substr(first, end - first)) {}

  void parse(bool skip_bad) {
    is_utf8_ = simdjson::validate_utf8(rest_.data(), rest_.size());
    found.starts.clear();
    found.tokens.reserve(rest_.size() / 48);
    while (!rest_.empty() && (skip_bad || problems.empty())) {
      if (rest_.starts_with(kByteOrderMark)) {  // At any sentence, since files may be joined.
        rest_.remove_prefix(kByteOrderMark.size());
      }
      const std::string_view block = rest_;
      const Batch::Start start{static_cast<std::uint64_t>(rest_.data() - start_),
                               static_cast<std::uint32_t>(found.tokens.size()),
                               static_cast<std::uint32_t>(found.predicates.size())};
      std::optional<Problem> problem = read_words();
      problem = problem ? problem : link_words(std::span(found.tokens).subspan(start.token));
      if (problem) {
        problems.push_back(std::move(*problem));
        found.tokens.resize(start.token);
        found.lines.resize(start.token);
      } else if (found.tokens.size() > start.token) {
        found.starts.push_back(start);
        found.add_predicates(start.token, static_cast<Id>(found.tokens.size() - start.token));
      } else if (is_remark(block)) {
        found.remarks.push_back(start.text);
      }
    }
  }

  Batch found;
  std::vector<Problem> problems;
  std::uint64_t lines = 0;

 private:
  /// Reads up to the end of the sentence, even after a problem, and returns the first one.
  std::optional<Problem> read_words() {
    const char* sentence = rest_.data();
    std::optional<Problem> problem;
    word_lines_.clear();
    while (!rest_.empty()) {
      std::string_view line = take_line(rest_);
      ++lines;
      if (is_blank(line)) {
        break;
      }
      if (!problem) {
        if (std::string what = read_line(line, line.data() - sentence); !what.empty()) {
          problem = {lines - 1, std::move(what)};
        }
      }
    }
    return problem;
  }

  /// Parses a line. Returns what is wrong with it, or an empty string.
  std::string read_line(std::string_view line, std::size_t offset) {
    if (!is_utf8_ && !simdjson::validate_utf8(line.data(), line.size())) {
      return "it is not UTF-8";
    }
    if (line.find('\r') != std::string_view::npos) {
      return "it has a carriage return within it, but lines must end in LF or CRLF";
    }
    if (line.starts_with('#')) {
      return {};
    }
    Columns columns;
    std::size_t count = 0;
    for (std::size_t from = 0; count <= kMisc && from <= line.size(); ++count) {
      const std::size_t tab = std::min(line.find('\t', from), line.size());
      if (count < columns.size()) {
        columns[count] = line.substr(from, tab - from);
      }
      from = tab + 1;
    }
    if (count <= kMisc) {
      return concat("it has ", count, count == 1 ? " column" : " columns",
                    ", but CoNLL-U has 10, with tabs between them");
    }
    const std::size_t expected = word_lines_.size() + 1;
    if (number_in(columns[kIdColumn]) != expected) {
      return is_range_or_empty_node(columns[kIdColumn])
                 ? ""
                 : concat("its ID is ", quoted(columns[kIdColumn]), ", but word ", expected,
                          " comes next");
    }
    if (expected > kMaxWords || offset > kMostSentenceBytes) {
      return concat("the sentence is past the limit of ", kMaxWords, " words, or of 1 GiB");
    }
    const std::optional<std::size_t> head = number_in(columns[kHead]);
    if (!head || *head > kMaxWords) {
      return concat("its HEAD is ", quoted(columns[kHead]),
                    ", which is not a word of the sentence");
    }
    if (is_unspecified(columns[kUpos]) || (*head != 0 && is_unspecified(columns[kDeprel]))) {
      return "it lacks its UPOS or its DEPREL";
    }
    found.tokens.emplace_back(make_token(columns)).head = static_cast<Id>(*head);
    found.lacks_lemmas |= needs_lemma(columns[kLemma], found.tokens.back().pos);
    found.lines.push_back(static_cast<std::uint32_t>(offset));
    word_lines_.push_back(lines - 1);
    return {};
  }

  std::optional<Problem> link_words(std::span<Token> words) {
    for (std::size_t word = words.size(); word > 0; --word) {
      Token& token = words[word - 1];
      if (token.head > words.size()) {
        return Problem{
            word_lines_[word - 1],
            concat("its HEAD is ", token.head, ", but the sentence has ", words.size(), " words")};
      }
      if (token.head == 0) {
        token.relation = Relation::kRoot;
        continue;
      }
      Token& head = words[token.head - 1];
      token.next_sibling = std::exchange(head.first_child, static_cast<Id>(word));
      if (token.relation == Relation::kNmod && is_any(head.pos, Pos::kVerb, Pos::kAdj, Pos::kAdv)) {
        token.relation = Relation::kObl;  // UD 1 has one name for both.
      }
    }
    // Detect cycles: climb from each word to the root or to a marked word. Meeting its own mark
    // means a cycle.
    climbers_.assign(words.size() + 1, 0);
    for (std::size_t word = 1; word <= words.size(); ++word) {
      std::size_t at = word;
      for (; at != 0 && climbers_[at] == 0; at = words[at - 1].head) {
        climbers_[at] = word;
      }
      if (at != 0 && climbers_[at] == word) {
        return Problem{word_lines_[at - 1],
                       concat("the heads of word ", at, " lead back to it, in a cycle")};
      }
    }
    return std::nullopt;
  }

  const char* start_;
  std::string_view rest_;
  bool is_utf8_ = false;
  std::vector<std::uint64_t> word_lines_;
  std::vector<std::size_t> climbers_;
};

std::vector<Piece> cut(std::string_view text) {
  std::vector<Piece> pieces;
  for (std::size_t first = 0, size = kPieceBytes; first < text.size();) {
    const std::size_t taken = first + size >= text.size()
                                  ? text.size() - first
                                  : end_of_whole_sentences(text.substr(first, size));
    if (taken > 0) {
      pieces.emplace_back(text, first, first + taken);
    }
    first += taken;
    size = taken > 0 ? kPieceBytes : 2 * size;
  }
  return pieces;
}

void append(Batch& batch, const Batch& more) {
  if (batch.tokens.size() + more.tokens.size() > kMaxRows) {
    refuse("the text is past the limit of ", kMaxRows, " words at once; read it in batches");
  }
  const auto tokens = static_cast<std::uint32_t>(batch.tokens.size());
  const auto predicates = static_cast<std::uint32_t>(batch.predicates.size());
  for (const Batch::Start& start : more.starts) {
    batch.starts.push_back({start.text, start.token + tokens, start.predicate + predicates});
  }
  for (const Predicate& predicate : more.predicates) {
    batch.predicates.push_back({predicate.first_token + tokens, predicate.words, predicate.verb});
  }
  batch.tokens.insert(batch.tokens.end(), more.tokens.begin(), more.tokens.end());
  batch.lines.insert(batch.lines.end(), more.lines.begin(), more.lines.end());
  batch.remarks.insert(batch.remarks.end(), more.remarks.begin(), more.remarks.end());
  batch.lacks_lemmas |= more.lacks_lemmas;
}

}  // namespace

std::size_t end_of_whole_sentences(std::string_view text) {
  for (std::size_t end = text.rfind('\n'); end != std::string_view::npos && end > 0;) {
    const std::size_t before = text.rfind('\n', end - 1);
    if (before != std::string_view::npos && is_blank(text.substr(before + 1, end - before - 1))) {
      return end + 1;
    }
    end = before;
  }
  return 0;
}

std::shared_ptr<Batch> parse_conllu(std::string text, Origin& origin, bool skip_bad,
                                    Cancellation& cancellation) {
  const auto batch = std::make_shared<Batch>();
  batch->text = std::move(text);
  std::vector<Piece> pieces = cut(batch->text);
  parallel_for(pieces.size(), thread_count(), cancellation,
               [&](std::size_t piece, std::size_t /*worker*/) { pieces[piece].parse(skip_bad); });

  std::size_t tokens = 0;
  for (const Piece& piece : pieces) {
    tokens += piece.found.tokens.size();
  }
  batch->tokens.reserve(tokens);
  batch->lines.reserve(tokens);
  batch->starts.clear();
  for (const Piece& piece : pieces) {
    for (const auto& [offset, what] : piece.problems) {
      const std::uint64_t line = origin.line + offset;
      std::string message =
          concat(origin.name, origin.name.empty() ? "" : ", ", "line ", line, ": ", what);
      if (!skip_bad) {
        throw Error(ErrorCode::kInvalidArgument, message, line);
      }
      batch->skipped.push_back(std::move(message));
      batch->skipped_lines.push_back(line);
    }
    append(*batch, piece.found);
    origin.line += piece.lines;
  }
  batch->starts.push_back({batch->text.size(), static_cast<std::uint32_t>(batch->tokens.size()),
                           static_cast<std::uint32_t>(batch->predicates.size())});
  return batch;
}

}  // namespace nearfield::semantics
