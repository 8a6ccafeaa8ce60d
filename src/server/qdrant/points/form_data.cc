#include "server/qdrant/points/form_data.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/errors.h"
#include "store/files.h"

namespace nearfield::server::qdrant {
namespace {

constexpr std::size_t kFormPieceBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxPartHeaderBytes = 16'384;
constexpr std::size_t kMaxBoundaryBytes = 70;

/// The value of a header's parameter, such as `; name="value"`, or nothing.
std::string_view header_parameter(std::string_view header, std::string_view name) {
  for (std::size_t at = header.find(';'); at != std::string_view::npos; at = header.find(';')) {
    header.remove_prefix(std::min(header.find_first_not_of("; \t", at), header.size()));
    if (header.starts_with(name) && header.substr(name.size()).starts_with('=')) {
      header.remove_prefix(name.size() + 1);
      return header.starts_with('"') ? header.substr(1, header.find('"', 1) - 1)
                                     : header.substr(0, header.find_first_of("; \t\r"));
    }
  }
  return {};
}

/// Reads a file as stretches between delimiters.
class FormReader {
 public:
  explicit FormReader(const std::filesystem::path& path)
      : file_(store::open_existing(path, platform::File::Access::kRead, "read")) {}

  /// Gives `take` all that comes before the next delimiter, in pieces, and skips the delimiter.
  void read_until(std::string_view delimiter, const std::function<void(std::string_view)>& take) {
    for (;; fill()) {
      const std::string_view rest = std::string_view(buffer_).substr(used_);
      const std::size_t found = rest.find(delimiter);
      if (found != std::string_view::npos) {
        take(rest.substr(0, found));
        used_ += found + delimiter.size();
        return;
      }
      // The end of the buffer may be the start of the delimiter.
      const std::size_t safe = rest.size() - std::min(rest.size(), delimiter.size());
      take(rest.substr(0, safe));
      used_ += safe;
    }
  }

 private:
  void fill() {
    buffer_.erase(0, used_);
    used_ = 0;
    const std::size_t kept = buffer_.size();
    buffer_.resize(kept + kFormPieceBytes);
    const std::size_t count =
        file_.read(offset_, std::as_writable_bytes(std::span(buffer_).subspan(kept)));
    if (count == 0) {
      refuse("the form is cut short, or lacks the part that has the file");
    }
    offset_ += count;
    buffer_.resize(kept + count);
  }

  platform::File file_;
  std::uint64_t offset_ = 0;
  std::string buffer_ = "\r\n";  ///< With that, the first boundary is like the others.
  std::size_t used_ = 0;
};

}  // namespace

void copy_form_part(const std::filesystem::path& body, std::string_view content_type,
                    std::string_view name, const platform::File& target) {
  const std::string_view boundary = header_parameter(content_type, "boundary");
  if (boundary.empty() || boundary.size() > kMaxBoundaryBytes) {
    refuse("the body must be multipart/form-data, with the file in a part called \"", name, '"');
  }
  const std::string delimiter = concat("\r\n--", boundary);
  FormReader form(body);
  for (std::string headers; header_parameter(headers, "name") != name;) {
    form.read_until(delimiter, [](std::string_view /*skipped*/) {});
    headers.clear();
    form.read_until("\r\n\r\n", [&](std::string_view piece) {
      if (headers.append(piece).size() > kMaxPartHeaderBytes) {
        refuse("a part of the form has over ", kMaxPartHeaderBytes, " bytes of headers");
      }
    });
  }
  std::uint64_t size = 0;
  form.read_until(delimiter, [&](std::string_view piece) {
    target.write(size, std::as_bytes(std::span(piece)));
    size += piece.size();
  });
}

}  // namespace nearfield::server::qdrant
