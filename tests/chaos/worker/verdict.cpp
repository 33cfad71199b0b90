#include "tests/chaos/worker/verdict.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "tests/rig/pattern.hpp"

namespace porpoise::chaos {
namespace {

std::atomic<std::uint64_t> checked;

std::string_view text_of(const Name& name) {
  return {name.data(), ::strnlen(name.data(), name.size())};
}

}  // namespace

void say(const std::string& line) {
  fmt::print("{}\n", line);
  std::ignore = std::fflush(stdout);
}

void wrong(const std::string& what) {
  say("wrong " + what);
  std::_Exit(1);
}

void lost(const Name& peer, const std::string& how) {
  say(fmt::format("lost {} {}", text_of(peer), how));
  throw Abandoned();
}

void reset(const Name& peer, bool needs_its_manager) {
  say(fmt::format("{} {}", needs_its_manager ? "orphaned" : "reset", text_of(peer)));
  throw Abandoned();
}

void cut_short() {
  say("cut channel");
  throw Abandoned();
}

void dropped(const Name& peer, std::size_t datagrams) {
  say(fmt::format("dropped {} {} datagrams", text_of(peer), datagrams));
}

void insist_on_pattern(ConstBytes bytes, std::uint64_t seed, std::uint64_t offset,
                       const char* what) {
  if (const auto verdict = test::has_pattern(bytes, seed, offset); !verdict) {
    wrong(fmt::format("bytes in {}, after {}: {}", what, offset, verdict.message()));
  }
  checked += bytes.size();
}

std::uint64_t bytes_checked() { return checked; }

}  // namespace porpoise::chaos
