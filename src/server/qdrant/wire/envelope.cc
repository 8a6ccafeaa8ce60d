#include "server/qdrant/wire/envelope.h"

#include <charconv>
#include <chrono>
#include <cstdint>

#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

Response success(const Request& request, std::string_view result) {
  const std::chrono::duration<float> time = std::chrono::steady_clock::now() - request.received;
  JsonWriter json;
  json.begin_object().key("result").raw(result).key("status").text("ok");
  return {.body = json.key("time").number(time.count()).end_object().take()};
}

Response failure(Status status, std::string_view message) {
  JsonWriter json;
  json.begin_object().key("status").begin_object().key("error").text(message).end_object();
  return {.status = status, .body = json.key("time").number(0.0).end_object().take()};
}

CallOptions call_options(const Request& request) {
  CallOptions options{.interrupt = request.interrupt};
  if (const auto text = request.parameter("timeout")) {
    std::uint32_t seconds = 0;
    const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), seconds);
    if (error != std::errc() || end != text->data() + text->size() || seconds == 0) {
      refuse("the parameter timeout must be a whole number of seconds, 1 or more");
    }
    options.timeout = std::chrono::seconds(seconds);
  }
  return options;
}

}  // namespace nearfield::server::qdrant
