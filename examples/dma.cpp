// Node 4 pushes an array into node 8's segment by DMA, has it squared there, and pulls it back.
//   porpoise run --node 8 -- ./dma & porpoise run --node 4 -- ./dma
#include <cstdio>
#include <numeric>
#include <porpoise/porpoise.hpp>
#include <vector>

using namespace porpoise;
using namespace std::chrono_literals;

namespace {

constexpr NodeId kClient{4};
constexpr NodeId kServer{8};
constexpr SegmentId kArray{2};
constexpr InterruptId kYourTurn{2};
constexpr std::size_t kCount = 1'000'000;
constexpr auto kPatience = 30s;

void serve(const Session& session, Interrupt& my_turn, RemoteInterrupt& your_turn) {
  auto segment = must(LocalSegment::create(session, kArray, kCount * sizeof(std::uint64_t)));
  const auto memory = must(segment.map());
  must(segment.export_on());

  must(my_turn.wait(kPatience));
  for (std::uint64_t& value : std::span(memory.as<std::uint64_t>(), kCount)) {
    value *= value;
  }
  must(your_turn.trigger());

  // The segment ends with this function, so stay until the client has let go of it.
  while (must(segment.events().wait(kPatience)).kind == EventKind::connected) {
  }
  std::printf("Squared %zu numbers\n", kCount);
}

void ask(const Session& session, Interrupt& my_turn, RemoteInterrupt& your_turn) {
  const auto segment = must(RemoteSegment::connect(session, kServer, kArray, {.wait = kPatience}));
  auto queue = must(DmaQueue::create(session));
  std::vector<std::uint64_t> values(kCount);
  std::iota(values.begin(), values.end(), 1);

  must(queue.push(std::as_bytes(std::span(values)), segment, 0));
  // The program is free to do other work here.
  must(queue.wait());
  must(your_turn.trigger());

  must(my_turn.wait(kPatience));
  must(queue.pull(std::as_writable_bytes(std::span(values)), segment, 0));
  must(queue.wait());
  std::printf("The squares of 1 to %zu add up to %s\n", kCount,
              std::to_string(std::reduce(values.begin(), values.end())).c_str());
}

}  // namespace

int main() try {
  const auto session = must(Session::open());
  const bool serving = session.node() == kServer;
  auto my_turn = must(Interrupt::create(session, kYourTurn));
  auto your_turn = must(RemoteInterrupt::connect(session, serving ? kClient : kServer, kYourTurn,
                                                 {.wait = kPatience}));
  (serving ? serve : ask)(session, my_turn, your_turn);
} catch (const Exception& error) {
  std::fprintf(stderr, "dma: %s\n", error.what());
  return 1;
}
