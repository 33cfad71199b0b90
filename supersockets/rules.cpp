#include "supersockets/rules.hpp"

#include <strings.h>

#include <algorithm>

#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"
#include "supersockets/wire.hpp"

namespace porpoise::sockets {
namespace {

constexpr std::string_view kSpace = " \t\r";

Result<> read_ports(std::string_view text, Rules::Pattern& pattern) {
  const std::size_t dash = text.find('-');
  const auto first = number_in<std::uint16_t>(text.substr(0, dash));
  const auto last = dash != text.npos ? number_in<std::uint16_t>(text.substr(dash + 1)) : first;
  if (!first || !last || *first > *last) {
    return fail(Errc::invalid_argument, "its ports must be like 80 or 8000-8099, up to 65535");
  }
  pattern.first_port = *first;
  pattern.last_port = *last;
  return {};
}

Result<Rules::Pattern> read_pattern(std::string_view text) {
  if (text.empty()) {
    return fail(Errc::invalid_argument, "it names no address or port; * stands for all");
  }
  // The colons of an IPv6 address without brackets all belong to it.
  const std::size_t after_brackets = text.starts_with('[') ? text.find(']') : 0;
  const std::size_t colon = text.find(':', after_brackets);
  const bool has_ports = colon != text.npos && colon == text.rfind(':');
  Rules::Pattern pattern;
  if (const auto network = has_ports ? text.substr(0, colon) : text;
      !network.empty() && network != "*") {
    pattern.network = TRY(Subnet::parse(network));
  }
  if (has_ports) {
    TRY(read_ports(text.substr(colon + 1), pattern));
  }
  return pattern;
}

}  // namespace

bool Rules::Pattern::fits(const Endpoint& endpoint) const {
  return network.contains(endpoint.address) && endpoint.port >= first_port &&
         endpoint.port <= last_port;
}

Result<Rules> Rules::parse(std::string_view text) {
  if (text.size() > kMaxRulesBytes) {
    return fail(Errc::invalid_argument, "the rules may have {} bytes, not {}", kMaxRulesBytes,
                text.size());
  }
  if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
      text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  Rules rules;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(",;\n"), text.size());
    if (const std::string_view rule = trimmed(text.substr(0, end)); !rule.empty()) {
      if (const Result<> added = rules.add(rule); !added) {
        return fail(Errc::invalid_argument, "the rule '{}' is wrong: {}", printable(rule),
                    added.error().message());
      }
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return rules;
}

Result<> Rules::add(std::string_view rule) {
  constexpr std::array kVerbs{"allow", "deny", "trust"};
  const std::string word(rule.substr(0, rule.find_first_of(kSpace)));
  const auto* const verb = std::ranges::find_if(
      kVerbs, [&](const char* each) { return ::strcasecmp(each, word.c_str()) == 0; });
  if (verb == kVerbs.end()) {
    return fail(Errc::invalid_argument, "it must begin with allow, deny or trust");
  }
  const std::string_view target = trimmed(rule.substr(word.size()));
  rules_.emplace_back(static_cast<Verb>(verb - kVerbs.begin()), TRY(read_pattern(target)));
  text_ += fmt::format("{}{} {}", text_.empty() ? "" : ", ", *verb, printable(target));
  return {};
}

bool Rules::allows(const Route& route) const {
  for (const auto& [verb, pattern] : rules_) {
    if (verb != Verb::trust && (pattern.fits(route.local) || pattern.fits(route.remote))) {
      return verb == Verb::allow;
    }
  }
  return true;
}

bool Rules::trusts(const Route& route) const {
  const auto is_trusted = [this](const Endpoint& endpoint) {
    return std::ranges::any_of(rules_, [&](const auto& rule) {
      return rule.first == Verb::trust && rule.second.fits(endpoint);
    });
  };
  return is_trusted(route.local) && is_trusted(route.remote);
}

}  // namespace porpoise::sockets
