// Two adapters of the driver, cabled to each other. The far one also lies. Once it has stopped, the
// link must come up.
#include "tests/fuzz/driver/bench.h"
#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {
namespace {

enum class Act : std::uint8_t { poll, wait, cable, word, greet, mail, scribble, dial, count };

void act(Input step) {
  const auto act = static_cast<Act>(step.take() % static_cast<int>(Act::count));
  const auto number = step.take();
  switch (act) {
    case Act::poll:
      return bench_poll(number % 2);
    case Act::wait:
      return bench_wait(number);
    case Act::cable:
      return bench_set_cable(number % 2 != 0);
    case Act::word:
      return bench_forge_word(number, step.take<std::uint32_t>());
    case Act::greet: {
      const auto words = step.take<std::array<std::uint32_t, 3>>();
      return bench_forge_greeting(words.data(), number % 2 != 0);
    }
    case Act::mail: {
      const auto name = step.take<std::uint64_t>();
      return bench_forge_mail(number, name, step.rest().data(), step.rest().size());
    }
    case Act::scribble: {
      const auto offset = step.take<std::uint16_t>();
      return bench_scribble(offset, step.rest().data(), step.rest().size());
    }
    default:
      return bench_dial(number % 2);
  }
}

void shake_hands(Input input) {
  bench_start(input.take() % 2 == 0);
  for (const Input& step : input.steps()) {
    act(step);
  }
  insist(bench_heals(), "a link comes up once its peer has restarted");
  insist(bench_stop(), "a link that is forgotten holds nothing");
}

Seeds handshakes() {
  const std::string round = in_steps({raw(Act::poll, false), raw(Act::poll, true)});
  const std::string up = round + round + round + round + round + round;
  const std::string call = raw(Act::mail, '\2', std::uint64_t{2}, std::uint64_t{0},
                               std::uint64_t{4096}, std::uint64_t{2});
  return {'\0' + up + in_steps({call, raw(Act::dial, false)}) + round +
              in_steps({raw(Act::mail, '\4', std::uint64_t{2}, 1), raw(Act::cable, false)}) + round,
          '\1' + round + round + in_steps({raw(Act::greet, true, 0xd5070000, 20 << 6, 0)}) + up,
          '\0' + up +
              in_steps({raw(Act::scribble, '\0', std::uint16_t{128}, std::uint64_t{1} << 41)}) +
              round};
}

}  // namespace

Target driver_handshake() { return {"driver_handshake", shake_hands, handshakes}; }

}  // namespace porpoise::fuzz
