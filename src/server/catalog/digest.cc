#include "server/catalog/digest.h"

#include <openssl/evp.h>

#include <memory>
#include <span>
#include <vector>

#include "base/errors.h"
#include "store/files.h"

namespace nearfield::server {
namespace {

class Digest {
 public:
  explicit Digest(const EVP_MD* algorithm) {
    check(context_ ? EVP_DigestInit_ex(context_.get(), algorithm, nullptr) : 0);
  }

  void add(std::span<const std::byte> bytes) {
    check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  template <std::size_t kBytes>
  [[nodiscard]] std::array<std::uint8_t, kBytes> finish() {
    std::array<std::uint8_t, kBytes> digest{};
    check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
    return digest;
  }

 private:
  static void check(int result) {
    if (result != 1) {
      fail(ErrorCode::kOutOfMemory, "OpenSSL could not compute a digest");
    }
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   &EVP_MD_CTX_free};
};

}  // namespace

std::array<std::uint8_t, 20> sha1_of(std::string_view bytes) {
  Digest digest(EVP_sha1());
  digest.add(std::as_bytes(std::span(bytes)));
  return digest.finish<20>();
}

std::string sha256_of_file(const std::filesystem::path& path) {
  const platform::File file = store::open_existing(path, platform::File::Access::kRead, "read");
  Digest digest(EVP_sha256());
  std::vector<std::byte> buffer(std::size_t{1} << 20);
  for (std::uint64_t offset = 0; offset < file.size(); offset += buffer.size()) {
    digest.add(std::span(buffer).first(file.read(offset, buffer)));
  }
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const std::uint8_t byte : digest.finish<32>()) {
    text += {kDigits[byte / 16], kDigits[byte % 16]};
  }
  return text;
}

}  // namespace nearfield::server
