// OpenSSL's objects, owned.
#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>

namespace porpoise::control {

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};

using Bio = std::unique_ptr<BIO, FreeWith<BIO_free>>;
using Certificate = std::unique_ptr<X509, FreeWith<X509_free>>;
using Key = std::unique_ptr<EVP_PKEY, FreeWith<EVP_PKEY_free>>;

/// Null if `pem` holds no such thing.
template <class Object, auto kRead>
Object from_pem(const std::string& pem) {
  const Bio source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  // Without this, an encrypted key would ask at the terminal.
  const auto no_password = [](char* /*to*/, int /*size*/, int /*writing*/, void*) { return -1; };
  Object object(kRead(source.get(), nullptr, no_password, nullptr));
  ERR_clear_error();
  return object;
}

inline Certificate certificate_in(const std::string& pem) {
  return from_pem<Certificate, PEM_read_bio_X509>(pem);
}

inline Key key_in(const std::string& pem) { return from_pem<Key, PEM_read_bio_PrivateKey>(pem); }

}  // namespace porpoise::control
