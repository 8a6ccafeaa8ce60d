#include "server/http/exchange.h"

#include <utility>

#include "server/http/failure.h"

namespace nearfield::server {
namespace {

/// A body up to this size may be handled on an I/O thread, and needs no share of the memory for
/// bodies, so that searches go on while large writes fill that.
constexpr std::size_t kSmallBodyBytes = std::size_t{128} << 10;
constexpr std::size_t kUploadPieceBytes = std::size_t{1} << 20;

}  // namespace

Exchange::Exchange(Service& service, const std::atomic<bool>& is_abandoned)
    : service_(service), is_abandoned_(is_abandoned), memory_(service.buffered_bytes) {
  request_.received = std::chrono::steady_clock::now();
  request_.interrupt = [this] { throw_if_unwanted(); };
}

void Exchange::admit(const Head& head, bool is_encrypted, bool is_surplus) {
  route_ = service_.router.find(head.method, head.target);
  const Access access = route_ == nullptr ? Access::kRead : route_->access;
  service_.guard.check(head, access, is_encrypted);
  if (route_ == nullptr) {
    refuse_target(head);
  }
  if (is_surplus && access != Access::kPublic) {
    throw HttpError(Status::kUnavailable, "the server has its limit of ",
                    service_.connections.limit(),
                    " connections; try again, or start it with a higher --max-connections");
  }
  if (!head.content_encoding.empty()) {
    throw HttpError(Status::kUnsupportedMediaType,
                    "nearfield does not support the Content-Encoding ", head.content_encoding,
                    "; send the body uncompressed");
  }
  read_target(*route_, head.target, request_);
  request_.content_type = head.content_type;
  if (head.content_length && !route_->takes_upload) {
    make_room_for_body(*head.content_length);
    request_.body.reserve(*head.content_length);
  }
}

void Exchange::refuse_target(const Head& head) {
  const std::string path = head.target.substr(0, head.target.find('?'));
  allowed_methods_ = service_.router.methods_of(path);
  if (allowed_methods_.empty()) {
    throw HttpError(Status::kNotFound, "nearfield has no route ", path);
  }
  throw HttpError(Status::kMethodNotAllowed, path, " takes ", allowed_methods_, ", not ",
                  head.method);
}

void Exchange::check_body() {
  if (route_->takes_upload) {
    take_memory(request_.body.size());
  } else {
    make_room_for_body(request_.body.size());
  }
}

void Exchange::make_room_for_body(std::uint64_t bytes) {
  // Anyone may use a public route, so it must not let them take the memory that others need.
  const std::size_t limit = route_->access == Access::kPublic ? 0 : service_.max_body_bytes;
  if (bytes > limit) {
    throw HttpError(Status::kContentTooLarge, "the request's body is larger than the limit of ",
                    limit, " bytes; send fewer points at a time, or start the server with a ",
                    "higher --max-body-mb");
  }
  take_memory(bytes);
}

void Exchange::take_memory(std::size_t bytes) {
  if (bytes > kSmallBodyBytes && !memory_.try_grow_to(bytes)) {
    throw HttpError(Status::kTooManyRequests,
                    "the server holds as many large requests and responses as it can; try again");
  }
}

bool Exchange::should_store_body() const noexcept {
  return route_->takes_upload && request_.body.size() >= kUploadPieceBytes;
}

void Exchange::store_body() {
  if (!upload_) {
    request_.upload = upload_.emplace(service_.folder).path();
  }
  upload_->append(request_.body);
  request_.body.clear();
}

bool Exchange::try_without_blocking(const Reply& reply) const {
  return route_->try_without_blocking && request_.body.size() <= kSmallBodyBytes &&
         route_->try_without_blocking(request_, reply);
}

Workers& Exchange::workers() const noexcept {
  return route_->access == Access::kWrite ? service_.writers : service_.readers;
}

void Exchange::handle() {
  throw_if_unwanted();
  if (route_->takes_upload) {
    store_body();
  }
  answer(route_->handle(request_));
}

// A write goes on without its client, as Qdrant's does. One that takes longer than the client's
// timeout could otherwise never succeed.
void Exchange::throw_if_unwanted() const {
  if (service_.is_out_of_time) {
    throw HttpError(Status::kUnavailable, "the server is stopping");
  }
  if (is_abandoned_ && route_->access != Access::kWrite) {
    throw HttpError(Status::kRequestTimeout, "the client has closed its connection");
  }
}

void Exchange::drop_body() noexcept {
  std::string().swap(request_.body);
  upload_.reset();
  memory_.release();
}

void Exchange::answer(Response response) {
  drop_body();
  if (route_->access != Access::kWrite) {  // A write that is done must be acknowledged.
    take_memory(response.body.size());
  }
  response_.emplace(std::move(response));
}

void Exchange::answer_with_error(const std::exception_ptr& thrown) {
  drop_body();
  const auto [status, message] = explain(thrown, service_.folder);
  Response response = service_.error_page(status, message);
  if (status == Status::kUnauthorized) {
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
  } else if (status == Status::kMethodNotAllowed) {
    response.headers.emplace_back("Allow", allowed_methods_);
  } else if (status == Status::kTooManyRequests || status == Status::kUnavailable) {
    response.headers.emplace_back("Retry-After", "1");
  }
  response_.emplace(std::move(response));
}

void Exchange::count_in(Traffic& traffic) const {
  traffic.count(route_, response_->status(), std::chrono::steady_clock::now() - request_.received);
}

}  // namespace nearfield::server
