#include "control/ca/x509.hpp"

#include <array>
#include <ctime>
#include <new>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>

namespace outcall::control::x509 {
namespace {

using Bio = Owned<BIO, BIO_free>;

Bio reader_of(std::string_view text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

// What `write(bio)` puts out. Writing to memory fails only for want of it.
template <class Write>
std::string written_by(const Write& write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (!bio || !write(bio.get())) throw std::bad_alloc();
  char* data = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(bio.get(), &data));
  return {data, data + size};
}

// Without it, OpenSSL asks the terminal.
int no_passphrase(char*, int, int, void*) {
  return -1;
}

}  // namespace

Time now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

std::unexpected<Error> failure(std::string_view what) {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail(Fault::Internal, "{}: {}", what, reason != nullptr ? reason : "no reason given");
}

Result<Key> new_key() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (!key) return failure("cannot make a key");
  return key;
}

Result<std::vector<Certificate>> read_certificates(std::string_view pem) {
  const Bio bio = reader_of(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, no_passphrase, nullptr)) {
    certificates.emplace_back(next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return failure(fmt::format("certificate {} in it is damaged", certificates.size() + 1));
  }
  ERR_clear_error();
  if (certificates.empty()) return fail(Fault::Invalid, "it holds no PEM certificate");
  return certificates;
}

std::set<std::string_view> find_certificates(std::string_view bytes) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  std::set<std::string_view> blocks;
  for (std::size_t end = bytes.find(kEnd); end != std::string_view::npos; end = bytes.find(kEnd)) {
    const std::string_view text = bytes.substr(0, end + kEnd.size());
    if (const std::size_t begin = text.rfind(kBegin); begin != std::string_view::npos) {
      blocks.insert(text.substr(begin));
    }
    bytes.remove_prefix(text.size());
  }
  return blocks;
}

Result<Key> read_key(std::string_view pem) {
  Key key(PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_passphrase, nullptr));
  ERR_clear_error();
  if (!key) return fail(Fault::Invalid, "it holds no unencrypted PEM private key");
  return key;
}

std::string pem_of(const X509& certificate) {
  return written_by([&](BIO* bio) { return PEM_write_bio_X509(bio, &certificate) == 1; });
}

std::string pem_of(const std::vector<Certificate>& certificates) {
  std::string pem;
  for (const Certificate& certificate : certificates) pem += pem_of(*certificate);
  return pem;
}

std::string pem_of(const EVP_PKEY& key) {
  return written_by([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, &key, nullptr, nullptr, 0, nullptr, nullptr) == 1;
  });
}

Time time_of(const ASN1_TIME& time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(&time, &parts) != 1) return {};
  return Time(std::chrono::seconds(::timegm(&parts)));
}

std::string text_of(Time time) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time_t{time.time_since_epoch().count()}));
}

std::string subject_of(const X509& certificate) {
  return written_by([&](BIO* bio) {
    return X509_NAME_print_ex(bio, X509_get_subject_name(&certificate), 0,
                              XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) >= 0;
  });
}

std::string serial_of(const X509& certificate) {
  const ASN1_INTEGER* const serial = X509_get0_serialNumber(&certificate);
  const unsigned char* const bytes = ASN1_STRING_get0_data(serial);
  return fmt::format("{:02x}", fmt::join(bytes, bytes + ASN1_STRING_length(serial), ":"));
}

std::string fingerprint_of(const X509& certificate) {
  std::array<unsigned char, 32> digest{};
  X509_digest(&certificate, EVP_sha256(), digest.data(), nullptr);
  return fmt::format("{:02X}", fmt::join(digest, ":"));
}

std::string digest_of(std::string_view text) {
  std::array<unsigned char, 32> digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace outcall::control::x509
