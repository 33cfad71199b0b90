// Usage: chaos_worker NAME SEED fabric PEER_NODE
//        chaos_worker NAME SEED sockets|ip OWN_ADDRESS PEER_ADDRESS
//        chaos_worker NAME SEED pool DEVICES
//
// Self-checking work that rides out any fault. crew.hpp has its commands, verdict.hpp its reports.
#include <vector>

#include "tests/chaos/worker/work.hpp"

int main(int argc, char** argv) try {
  using namespace porpoise::chaos;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::uint64_t seed = std::stoull(words.at(1));
  Crew crew(words.at(0), seed);
  if (words.at(2) == "fabric") {
    start_fabric_work(crew, static_cast<porpoise::NodeId>(std::stoi(words.at(3))));
  } else if (words.at(2) == "sockets") {
    start_socket_work(crew, words.at(3), words.at(4));
  } else if (words.at(2) == "ip") {
    start_ip_work(crew, words.at(3), words.at(4));
  } else if (words.at(2) == "pool") {
    start_pool_work(crew, std::stoul(words.at(3)));
  } else {
    say_last_words(crew.name(), words.at(3), seed);
  }
  crew.obey();
} catch (const std::exception& error) {
  porpoise::chaos::wrong(std::string("error: ") + error.what());
}
