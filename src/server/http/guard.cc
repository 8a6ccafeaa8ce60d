#include "server/http/guard.h"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "server/http/network.h"

namespace nearfield::server {
namespace {

/// Takes a time that depends on the length of `given`, and not on how much of it is right.
bool is_the_key(std::string_view given, std::string_view key) {
  if (key.empty()) {
    return false;
  }
  volatile std::size_t difference = given.size() ^ key.size();
  for (std::size_t index = 0; index < given.size(); ++index) {
    difference = difference | static_cast<unsigned char>(given[index] ^ key[index % key.size()]);
  }
  return difference == 0;
}

void check_sendable(std::string_view key, std::string_view name) {
  if (!std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    refuse("the ", name, " may have only printable ASCII characters, and no space or line break");
  }
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lower;
}

/// The host of "host:port" or "[address]:port".
std::string_view without_port(std::string_view authority) {
  return authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                    : authority.substr(0, authority.find(':'));
}

/// Whether a browser makes the request for a page of another origin. A page can neither set
/// Sec-Fetch-Site nor, without a preflight that is never granted, X-Forwarded-Host.
bool is_cross_origin(const Head& head) {
  if (!head.fetch_site.empty()) {
    return head.fetch_site != "same-origin" && head.fetch_site != "none";
  }
  if (head.origin.empty()) {
    return false;
  }
  const auto is_origin = [origin = in_lower_case(head.origin)](const std::string& host) {
    return !host.empty() && origin.ends_with("://" + in_lower_case(host));
  };
  return !is_origin(head.host) && !is_origin(head.forwarded_host);
}

}  // namespace

Guard::Guard(const ServerOptions& options, const std::string& address)
    : host_(in_lower_case(options.host)),
      api_key_(options.api_key),
      read_key_(options.read_key),
      is_read_only_(options.read_only),
      needs_tls_(!options.tls_cert.empty()) {
  check_sendable(api_key_, "API key");
  check_sendable(read_key_, "read key");
  if (has_keys() && api_key_ == read_key_) {
    refuse("the read key must differ from the API key, or it could write");
  }
  if (!has_keys() && !is_loopback_address(address)) {
    refuse("other machines can reach ", options.host,
           ", so serving there needs a key: set NEARFIELD_API_KEY to a long random text");
  }
}

void Guard::check(const Head& head, Access access, bool is_encrypted) const {
  if (needs_tls_ && !is_encrypted) {
    throw HttpError(Status::kBadRequest, "this server uses TLS: start its URL with https://");
  }
  if (!has_keys()) {
    check_host(head);
  }
  // Following a link sends no Origin, and other sites may link to the dashboard.
  if (is_cross_origin(head) && (access != Access::kPublic || !head.origin.empty())) {
    throw HttpError(Status::kForbidden,
                    "a web page of another origin may not use this server; a proxy in front of "
                    "it must pass on Host, or set X-Forwarded-Host");
  }
  if (has_keys() && access != Access::kPublic) {
    check_key(head, access);
  }
  if (is_read_only_ && access == Access::kWrite) {
    throw HttpError(Status::kForbidden, "this server is read-only");
  }
}

// In DNS rebinding, a site points its own name at this machine, and its pages then count as this
// server's. They still send that name as Host. With keys there is no need to look: they have none.
void Guard::check_host(const Head& head) const {
  const std::string name = in_lower_case(without_port(head.host));
  if (!name.empty() && name != host_ && name != "localhost" && !name.ends_with(".localhost") &&
      !is_numeric_address(name)) {
    throw HttpError(Status::kForbidden, "a server without a key answers only to localhost, not to ",
                    name, "; to use other host names, start it with NEARFIELD_API_KEY set");
  }
}

void Guard::check_key(const Head& head, Access access) const {
  const std::string& given = head.api_key.empty() ? head.bearer_token : head.api_key;
  if (given.empty()) {
    throw HttpError(Status::kUnauthorized,
                    "this server needs a key, in the header api-key or as a bearer token");
  }
  const bool may_write = is_the_key(given, api_key_);
  const bool may_read = is_the_key(given, read_key_);
  if (!may_write && !may_read) {
    throw HttpError(Status::kUnauthorized, "the key is wrong");
  }
  if (!may_write && access == Access::kWrite) {
    throw HttpError(Status::kForbidden, "the read key cannot write");
  }
}

}  // namespace nearfield::server
