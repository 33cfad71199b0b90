// Hosts and paths as the admin types them.
#include <arpa/inet.h>

#include <set>

#include "sia/setup/lead/options.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

constexpr std::size_t kMostNodes = 1024;
constexpr std::size_t kLongestName = 253;
constexpr std::size_t kLongestPrefix = 1000;

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName && name[0] != '-' && name[0] != '.' &&
         std::all_of(name.begin(), name.end(), [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
         });
}

bool is_ipv6(const std::string& text) {
  in6_addr address{};
  return text.find('\0') == std::string::npos && ::inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

}  // namespace

std::string Address::in_config() const { return is_ipv6(host) ? "[" + host + "]" : host; }

bool Options::is_local() const {
  return mode == Mode::upgrade || mode == Mode::uninstall ? nodes.empty() && !frontend
                                                          : mode != Mode::install_all;
}

Result<Address> parse_address(std::string_view text) {
  const std::size_t sign = text.find('@');
  const bool has_user = sign != std::string_view::npos;
  Address address{std::string(text.substr(0, has_user ? sign : 0)),
                  lower_case(text.substr(has_user ? sign + 1 : 0))};
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
  }
  if ((has_user && !is_plain_name(address.user)) ||
      !(is_plain_name(address.host) || is_ipv6(address.host))) {
    return fail(Errc::invalid_argument,
                "'{}' is not a host; write HOST or USER@HOST, with a name or an address, and put "
                "any port in a file for --ssh-config",
                printable(text, 100));
  }
  return address;
}

Result<std::vector<Address>> parse_addresses(std::string_view text) {
  if (constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
      text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  std::vector<Address> addresses;
  std::set<std::string> seen;
  for (const std::string& word : split(text, ", \t\r\n")) {
    addresses.push_back(TRY(parse_address(word)));
    if (!seen.insert(addresses.back().host).second) {
      return fail(Errc::invalid_argument, "{} is listed twice", addresses.back().host);
    }
  }
  if (addresses.empty() || addresses.size() > kMostNodes) {
    return fail(Errc::invalid_argument, "list 1 to {} hosts, such as alpha,beta", kMostNodes);
  }
  return addresses;
}

Result<std::string> parse_prefix(const std::string& text, bool is_local) {
  if (text.empty() || text.size() > kLongestPrefix || printable(text, 4000) != text) {
    return fail(Errc::invalid_argument,
                "a prefix is a path of at most {} bytes, in UTF-8, with no control character",
                kLongestPrefix);
  }
  if (!text.starts_with('/') && (!is_local || text.starts_with('~'))) {
    return fail(Errc::invalid_argument, "write the prefix '{}' in full, from the /", text);
  }
  const std::filesystem::path path = (std::filesystem::absolute(text) / "").lexically_normal();
  if (path == "/") {
    return fail(Errc::invalid_argument, "the prefix must be a folder of its own, not /");
  }
  return path.parent_path().native();
}

}  // namespace porpoise::sia
