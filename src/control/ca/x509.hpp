#pragma once

// Owned OpenSSL objects, and their text forms.

#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/evp.h>
#include <openssl/x509.h>

#include "core/result.hpp"

namespace outcall::control::x509 {

template <class T, auto Free>
struct Freeing {
  void operator()(T* object) const { Free(object); }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, Freeing<T, Free>>;

using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
// In seconds, since the clock's own unit cannot hold a certificate's year 9999.
using Time = std::chrono::sys_seconds;

Time now();

// "<what>: <OpenSSL's reason>". It empties OpenSSL's queue of errors.
[[nodiscard]] std::unexpected<Error> failure(std::string_view what);

// ECDSA P-256.
[[nodiscard]] Result<Key> new_key();

// At least one. Other kinds of block are passed over.
[[nodiscard]] Result<std::vector<Certificate>> read_certificates(std::string_view pem);
// Views of what looks like a PEM certificate in `bytes`, which may be anything. Nothing is parsed.
std::set<std::string_view> find_certificates(std::string_view bytes);
[[nodiscard]] Result<Key> read_key(std::string_view pem);

std::string pem_of(const X509& certificate);
std::string pem_of(const std::vector<Certificate>& certificates);
std::string pem_of(const EVP_PKEY& key);

Time time_of(const ASN1_TIME& time);
// RFC 3339.
std::string text_of(Time time);
// RFC 2253, as in "CN=Outcall CA".
std::string subject_of(const X509& certificate);
// These two are hex bytes with colons between them.
std::string serial_of(const X509& certificate);
std::string fingerprint_of(const X509& certificate);
// SHA-256, in hex.
std::string digest_of(std::string_view text);

}  // namespace outcall::control::x509
