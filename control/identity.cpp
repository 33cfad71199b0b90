#include "control/identity.hpp"

#include "control/dates.hpp"
#include "control/files.hpp"
#include "control/openssl.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::control {
namespace {

constexpr const char* kWhereFrom =
    "copy it from the network manager's directory, which `porpoise config init` fills";

Result<std::string> read_pem(const std::filesystem::path& file) {
  auto contents = read_file(file, kLargestPem);
  if (!contents && contents.error().code() == Errc::not_found) {
    return fail(Errc::not_found, "{}; {}", contents.error().message(), kWhereFrom);
  }
  return contents;
}

Result<> check_pair(const Identity& identity, const Credentials& credentials) {
  const Certificate certificate = certificate_in(credentials.certificate);
  const Key key = key_in(credentials.key);
  if (!certificate || !certificate_in(credentials.authority)) {
    return fail(Errc::invalid_argument, "{} is not a certificate in PEM form; {}",
                (certificate ? identity.authority() : identity.certificate()).native(), kWhereFrom);
  }
  if (!key || X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    return fail(Errc::invalid_argument, "{} is not the key of {}; {}", identity.key().native(),
                identity.certificate().native(), kWhereFrom);
  }
  return {};
}

Result<> check_standing(const Identity& identity, const Credentials& credentials) {
  const Certificate certificate = certificate_in(credentials.certificate);
  const Certificate authority = certificate_in(credentials.authority);
  const std::string name = identity.certificate();
  if (X509_verify(certificate.get(), X509_get0_pubkey(authority.get())) != 1) {
    ERR_clear_error();
    return fail(Errc::permission_denied, "the certificate {} is from another authority than {}; {}",
                name, identity.authority().native(), kWhereFrom);
  }
  if (X509_check_host(certificate.get(), identity.role.c_str(), 0, 0, nullptr) != 1) {
    return fail(Errc::permission_denied, "the certificate {} is not made out to {}; {}", name,
                identity.role, kWhereFrom);
  }
  if (const std::int64_t expiry = TRY(expiry_of(credentials.certificate));
      expiry < unix_seconds()) {
    return fail(Errc::permission_denied,
                "the certificate {} expired on {}; run `porpoise certificates renew`, and {}", name,
                date_text(expiry), kWhereFrom);
  }
  if (X509_cmp_current_time(X509_get0_notBefore(certificate.get())) > 0) {
    return fail(Errc::permission_denied, "the certificate {} is not valid yet; set the clock",
                name);
  }
  return {};
}

}  // namespace

std::string role_of(NodeId node) { return fmt::format("node-{}", number(node)); }

Result<> check_speaker(const Caller& caller, NodeId node, const std::string& key) {
  if (!caller.may_be(role_of(node))) {
    return fail(Errc::permission_denied,
                "the certificate of node {} is not made out to {}; give each node its own",
                number(node), role_of(node));
  }
  if (!key.empty() && !caller.may_be(key)) {
    return fail(Errc::permission_denied,
                "this certificate of node {} has been revoked; the node's present one is in "
                "nodes/{} of the network manager's directory",
                number(node), role_of(node));
  }
  return {};
}

Result<Credentials> load(const Identity& identity) {
  Credentials credentials;
  credentials.authority = TRY(read_pem(identity.authority()));
  credentials.certificate = TRY(read_pem(identity.certificate()));
  credentials.key = TRY(read_pem(identity.key()));
  TRY(check_pair(identity, credentials));
  return credentials;
}

Result<> check(const Identity& identity) { return check_standing(identity, TRY(load(identity))); }

Result<> renew(const Identity& identity, const std::string& certificate) {
  Credentials credentials = TRY(load(identity));
  if (std::exchange(credentials.certificate, certificate) == certificate) {
    return {};
  }
  TRY(check_pair(identity, credentials));
  TRY(check_standing(identity, credentials));
  return replace_file(identity.certificate(), certificate);
}

Result<std::int64_t> expiry_of(const std::string& certificate) {
  const Certificate parsed = certificate_in(certificate);
  std::tm parts{};
  if (!parsed || ASN1_TIME_to_tm(X509_get0_notAfter(parsed.get()), &parts) != 1) {
    return fail(Errc::invalid_argument, "that is not a certificate in PEM form");
  }
  return ::timegm(&parts);
}

}  // namespace porpoise::control
