#include "server/http/parser.h"

#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>
#include <utility>

namespace nearfield::server {
namespace {

namespace http = boost::beast::http;
using boost::beast::iequals;
using Failure = boost::beast::error_code;
using Text = boost::beast::string_view;

constexpr std::array<std::pair<const char*, std::string Head::*>, 7> kKeptHeaders{{
    {"host", &Head::host},
    {"content-type", &Head::content_type},
    {"api-key", &Head::api_key},
    {"origin", &Head::origin},
    {"sec-fetch-site", &Head::fetch_site},
    {"x-forwarded-host", &Head::forwarded_host},
    {"content-encoding", &Head::content_encoding},
}};

template <class... Parts>
[[noreturn]] void refuse_syntax(const Parts&... parts) {
  throw HttpError(Status::kBadRequest, "the request is not valid HTTP/1.1: ", parts...);
}

}  // namespace

class RequestParser::Impl final : public http::basic_parser<true> {
 public:
  explicit Impl(Head& head) : head_(head) {
    header_limit(kMaxHeadBytes);
    body_limit(std::numeric_limits<std::uint64_t>::max());  // The limit depends on the route.
  }

  /// Returns how many bytes it took, which is 0 if it needs more.
  std::size_t parse(std::string_view input, std::string* body) {
    body_ = body;
    Failure failure;
    const std::size_t used = put(boost::asio::const_buffer(input.data(), input.size()), failure);
    if (failure && failure != http::error::need_more) {
      refuse_syntax(failure.message());
    }
    return used;
  }

 private:
  void on_request_impl(http::verb, Text method, Text target, int, Failure&) override {
    head_.method.assign(method.data(), method.size());
    head_.target.assign(target.data(), target.size());
  }

  void on_field_impl(http::field field, Text name, Text value, Failure&) override {
    if (is_header_done()) {
      return;  // A trailer comes too late to be checked.
    }
    const Text bearer = "bearer ";
    if (field == http::field::authorization && iequals(value.substr(0, bearer.size()), bearer)) {
      head_.bearer_token = std::string(value.substr(bearer.size()));
    } else if (field == http::field::expect) {
      head_.expects_continue = iequals(value, "100-continue");
    } else if (field == http::field::transfer_encoding && !iequals(value, "chunked")) {
      refuse_syntax("its Transfer-Encoding may only be chunked");
    } else if (field != http::field::content_encoding || !iequals(value, "identity")) {
      for (const auto& [kept, member] : kKeptHeaders) {
        if (iequals(name, kept)) {
          (head_.*member).assign(value.data(), value.size());
          break;
        }
      }
    }
  }

  void on_header_impl(Failure&) override {
    head_.keep_alive = keep_alive();
    if (const auto length = content_length()) {
      head_.content_length = *length;
    }
  }

  std::size_t on_body_impl(Text bytes, Failure&) override {
    body_->append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Failure& failure) override {
    return on_body_impl(bytes, failure);
  }

  void on_response_impl(int, Text, int, Failure&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Failure&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Failure&) override {}
  void on_finish_impl(Failure&) override {}

  Head& head_;
  std::string* body_ = nullptr;
};

RequestParser::RequestParser() = default;
RequestParser::~RequestParser() = default;

std::size_t RequestParser::read_head(std::string_view input) {
  impl_.reset();
  head_ = {};
  const std::string_view start = input.substr(0, kMaxHeadBytes);
  if (start.find("\r\n\r\n") != std::string_view::npos) {
    impl_ = std::make_unique<Impl>(head_);
    const std::size_t used = impl_->parse(start, nullptr);
    if (!impl_->is_header_done()) {
      refuse_syntax("its headers are malformed");
    }
    return used;
  }
  if (!start.empty() && (start[0] < 'A' || start[0] > 'Z')) {
    refuse_syntax("it does not start with a method");
  }
  if (start.find("\n\n") != std::string_view::npos) {
    refuse_syntax("its lines must end in CR LF");
  }
  if (start.size() == kMaxHeadBytes) {
    throw HttpError(Status::kHeadersTooLarge, "the request's URL and headers take more than ",
                    kMaxHeadBytes, " bytes");
  }
  return 0;
}

std::size_t RequestParser::read_body(std::string_view input, std::string& body) {
  std::size_t total = 0;
  while (total < input.size() && !impl_->is_done()) {
    const std::size_t used = impl_->parse(input.substr(total), &body);
    if (used == 0 && input.size() - total >= kMaxHeadBytes) {
      refuse_syntax("a chunk's header or trailer takes more than ", kMaxHeadBytes, " bytes");
    } else if (used == 0) {
      break;
    }
    total += used;
  }
  return total;
}

bool RequestParser::is_done() const noexcept { return impl_ && impl_->is_done(); }

std::string_view reason_phrase(Status status) {
  const Text phrase = http::obsolete_reason(static_cast<http::status>(status));
  return {phrase.data(), phrase.size()};
}

}  // namespace nearfield::server
