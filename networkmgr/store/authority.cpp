#include "networkmgr/store/authority.hpp"

#include <array>

#include "control/files.hpp"
#include "control/openssl.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::networkmgr {
namespace {

using control::Certificate;
using control::Key;

constexpr int kAuthorityDays = 30 * 365;
constexpr int kCertificateDays = 2 * 365;
// For hosts whose clocks are behind ours.
constexpr int kBackdatedDays = 7;

using Extensions = std::vector<std::pair<int, std::string>>;

Result<> require(bool succeeded) {
  if (succeeded) {
    return {};
  }
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail(Errc::system, "OpenSSL cannot make a certificate: {}",
              reason != nullptr ? reason : "its key or the old certificate is damaged");
}

template <class Write>
Result<std::string> to_pem(Write write) {
  const control::Bio sink(BIO_new(BIO_s_mem()));
  TRY(require(sink && write(sink.get()) == 1));
  BUF_MEM* memory = nullptr;
  BIO_get_mem_ptr(sink.get(), &memory);
  return std::string(memory->data, memory->length);
}

Result<std::string> pem_of(const Key& key) {
  return to_pem([&](BIO* sink) {
    return PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

Key new_key() { return Key(EVP_EC_gen("P-256")); }

/// With no `issuer`, it is its own.
Result<Certificate> draft(const std::string& name, const Key& key, X509* issuer,
                          const Extensions& extensions) {
  Certificate made(X509_new());
  TRY(require(made && key && X509_set_version(made.get(), X509_VERSION_3) == 1 &&
              X509_set_pubkey(made.get(), key.get()) == 1 &&
              X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_ASC,
                                         reinterpret_cast<const unsigned char*>(name.c_str()), -1,
                                         -1, 0) == 1));
  issuer = issuer != nullptr ? issuer : made.get();
  TRY(require(X509_set_issuer_name(made.get(), X509_get_subject_name(issuer)) == 1));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made.get(), nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, control::FreeWith<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    TRY(require(extension && X509_add_ext(made.get(), extension.get(), -1) == 1));
  }
  return made;
}

/// Gives it a new serial number and term.
Result<std::string> sign(const Certificate& made, const Key& signer, int days) {
  TRY(require(
      made && signer &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(made.get()), os::random_number() / 2 + 1) ==
          1 &&
      X509_time_adj_ex(X509_getm_notBefore(made.get()), -kBackdatedDays, 0, nullptr) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(made.get()), days, 0, nullptr) != nullptr &&
      X509_sign(made.get(), signer.get(), EVP_sha256()) > 0));
  return to_pem([&](BIO* sink) { return PEM_write_bio_X509(sink, made.get()); });
}

Result<> found(const control::Identity& files) {
  const Key key = new_key();
  // A name of its own, so that two clusters' authorities are never taken for each other.
  const Certificate made =
      TRY(draft(fmt::format("Porpoise cluster {:016x}", os::random_number()), key, nullptr,
                {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                 {NID_key_usage, "critical,keyCertSign"},
                 {NID_subject_key_identifier, "hash"}}));
  TRY(control::replace_file(files.key(), TRY(pem_of(key)), control::Secrecy::secret));
  return control::replace_file(files.certificate(), TRY(sign(made, key, kAuthorityDays)));
}

}  // namespace

Result<Authority> Authority::open(const std::filesystem::path& dir) {
  const control::Identity files{dir, "ca"};
  // The certificate is written last, so a key without one has signed nothing.
  if (!control::exists(files.certificate())) {
    TRY(found(files));
  }
  if (!control::exists(files.key())) {
    return fail(Errc::not_found,
                "{} has an authority's certificate but not its key, ca.key; bring that back with "
                "`porpoise restore`, or use another directory",
                dir.native());
  }
  return Authority(TRY(control::load(files)));
}

Result<Issued> Authority::issue(const std::string& role) const {
  const Key key = new_key();
  Issued issued;
  issued.key_id = fmt::format("key-{:016x}", os::random_number());
  const Certificate made =
      TRY(draft(role, key, control::certificate_in(own_.certificate).get(),
                {{NID_basic_constraints, "critical,CA:FALSE"},
                 {NID_key_usage, "critical,digitalSignature"},
                 {NID_ext_key_usage, "serverAuth,clientAuth"},
                 {NID_authority_key_identifier, "keyid"},
                 {NID_subject_alt_name, fmt::format("DNS:{},DNS:{}", role, issued.key_id)}}));
  issued.key = TRY(pem_of(key));
  issued.certificate = TRY(sign(made, control::key_in(own_.key), kCertificateDays));
  return issued;
}

Result<std::string> Authority::renew(const std::string& certificate) const {
  const Certificate old = control::certificate_in(certificate);
  const Key signer = control::key_in(own_.key);
  if (!old || X509_verify(old.get(), signer.get()) != 1) {
    ERR_clear_error();
    return fail(Errc::invalid_argument,
                "cannot renew a certificate that this authority did not make");
  }
  return sign(old, signer, kCertificateDays);
}

}  // namespace porpoise::networkmgr
