// Usage: chaos_rank SEED
//
// One rank of a self-checking MPI job. It says "running PID" once it has met all the others, after
// which only a rank's death may fail the job.
#include <fmt/core.h>
#include <mpi.h>
#include <unistd.h>

#include "tests/chaos/worker/dice.hpp"
#include "tests/chaos/worker/verdict.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::chaos {
namespace {

constexpr std::size_t kMostRounds = 100;
constexpr std::size_t kMostMessages = 16;

struct Message {
  int from;
  int to;
  std::uint64_t seed;
  test::Buffer bytes;
};

/// All ranks plan the same messages. They have one tag, so only their order tells them apart.
void pass_messages(Dice& plan, int rank, std::size_t ranks) {
  std::vector<Message> messages(plan.size(kMostMessages));
  std::vector<MPI_Request> requests;
  for (Message& each : messages) {
    each = {
        static_cast<int>(plan.below(ranks)), static_cast<int>(plan.below(ranks)), plan.word(), {}};
    const auto size = static_cast<int>(plan.size(test::kMiB));
    if (each.from == rank && each.to != rank) {
      each.bytes = test::pattern(static_cast<std::size_t>(size), each.seed);
      MPI_Isend(each.bytes.data(), size, MPI_BYTE, each.to, 0, MPI_COMM_WORLD,
                &requests.emplace_back());
    } else if (each.to == rank && each.from != rank) {
      each.bytes.resize(static_cast<std::size_t>(size));
      MPI_Irecv(each.bytes.data(), size, MPI_BYTE, each.from, 0, MPI_COMM_WORLD,
                &requests.emplace_back());
    }
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  for (const Message& each : messages) {
    if (each.to == rank) {
      insist_on_pattern(each.bytes, each.seed, 0, "an MPI message");
    }
  }
}

void meet_all(int rank, int ranks) {
  for (int step = 1; step < ranks; ++step) {
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, (rank + step) % ranks, 0, nullptr, 0, MPI_BYTE,
                 (rank + ranks - step) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

void run(Dice plan) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  meet_all(rank, ranks);
  say(fmt::format("running {}", ::getpid()));
  for (std::size_t left = plan.size(kMostRounds); left > 0; --left) {
    pass_messages(plan, rank, static_cast<std::size_t>(ranks));
  }
  say(fmt::format("checked {}", bytes_checked()));
}

}  // namespace
}  // namespace porpoise::chaos

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  porpoise::chaos::run(porpoise::chaos::Dice(std::strtoull(argv[1], nullptr, 10)));
  return MPI_Finalize();
}
