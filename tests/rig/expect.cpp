#include "tests/rig/expect.hpp"

#include <array>
#include <cstring>
#include <sstream>

namespace porpoise {

std::ostream& operator<<(std::ostream& stream, Errc code) { return stream << name(code); }

std::ostream& operator<<(std::ostream& stream, const Error& error) {
  return stream << error.code() << " (" << error.message() << ")";
}

std::ostream& operator<<(std::ostream& stream, NodeId node) {
  return stream << "node " << static_cast<unsigned>(node);
}

std::ostream& operator<<(std::ostream& stream, EventKind kind) {
  constexpr std::array kNames{"connected", "disconnected", "withdrawn",    "lost",
                              "link_down", "link_up",      "manager_lost", "manager_back"};
  const auto index = static_cast<std::size_t>(kind);
  return stream << (index < kNames.size() ? kNames.at(index) : "unknown");
}

std::ostream& operator<<(std::ostream& stream, const Event& event) {
  return stream << event.kind << " of " << event.node << ", adapter "
                << static_cast<unsigned>(event.adapter);
}

}  // namespace porpoise

namespace porpoise::test {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

AssertionResult mentions(const std::string& text, const Words& words) {
  for (const auto& word : words) {
    if (::strcasestr(text.c_str(), word.c_str()) == nullptr) {
      return AssertionFailure() << "\"" << word << "\" is not in: " << text;
    }
  }
  return AssertionSuccess() << text;
}

AssertionResult exits(const Outcome& outcome, int status, const Words& words) {
  if (outcome.status != status) {
    return AssertionFailure() << "expected exit status " << status << ", got " << outcome;
  }
  return mentions(status == 0 ? outcome.out : outcome.err, words);
}

namespace internal {

AssertionResult no_error(const Error* error) {
  return error == nullptr ? AssertionSuccess() : AssertionFailure() << *error;
}

AssertionResult is_error(const Error* error, Errc code, const Words& words) {
  if (error == nullptr) {
    return AssertionFailure() << "expected " << code << ", got success";
  }
  if (error->code() != code || *error->message() == '\0') {
    return AssertionFailure() << "expected " << code << " with a message, got " << *error;
  }
  return mentions(error->message(), words);
}

void give_up(const Error& error, const char* file, int line) {
  std::ostringstream text;
  text << file << ":" << line << ": " << error;
  throw std::runtime_error(text.str());
}

}  // namespace internal
}  // namespace porpoise::test
