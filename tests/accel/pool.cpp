#include "tests/accel/pool.hpp"

#include <fstream>
#include <numeric>

#include "tests/rig/procfs.hpp"

namespace porpoise::test {

Numbers counting(const accel::Pool& pool, std::size_t size) {
  Numbers numbers = ok(Numbers::create(pool, size));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

testing::AssertionResult counts_in_steps_of(const Numbers& numbers, int step) {
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    if (numbers[index] != static_cast<int>(index) * step) {
      return testing::AssertionFailure() << "element " << index << " is " << numbers[index];
    }
  }
  return testing::AssertionSuccess();
}

Request scaling(Numbers& numbers, int factor) {
  return Request("test.kernels.scale").arg(numbers).arg(factor);
}

Result<Receipt> scale_once(const accel::Pool& pool, std::optional<DeviceId> device) {
  Numbers numbers = counting(pool);
  Request request = scaling(numbers, 3);
  Result<Receipt> receipt = pool.run(device ? request.on(*device) : request);
  EXPECT_TRUE(counts_in_steps_of(numbers, receipt ? 3 : 1));
  return receipt;
}

Accelerators::Accelerators(const std::vector<NodeId>& lenders) {
  admin({"install", PORPOISE_TEST_KERNELS});
  for (const NodeId node : lenders) {
    admin({"lend", "--node", text(node)});
  }
}

void Accelerators::admin(Arguments words) const {
  words.insert(words.begin(), "accel");
  if (const Outcome outcome = cluster.porpoise(words); outcome.status != 0) {
    throw std::runtime_error(testing::PrintToString(outcome));
  }
}

nlohmann::json Accelerators::ask(Arguments words) const {
  words.emplace_back("--json");
  return nlohmann::json::parse(cluster.porpoise(words).out);
}

std::string Accelerators::package_with(const Edits& edits) {
  const std::filesystem::path folder = packages.path() / text(++copies_);
  std::filesystem::create_directory(folder);
  for (const char* name : {"package.toml", "kernels.cl"}) {
    std::string contents = read_file(std::filesystem::path(PORPOISE_TEST_KERNELS) / name);
    for (const auto& [old, replacement] : edits) {
      if (const std::size_t place = contents.find(old); place != std::string::npos) {
        contents.replace(place, old.size(), replacement);
      }
    }
    std::ofstream(folder / name) << contents;
  }
  return folder;
}

accel::Pool Accelerators::open(accel::PoolOptions options) const {
  options.session = {.node = kNear, .runtime_dir = cluster.runtime_dir()};
  return ok(accel::Pool::open(options));
}

Remote<accel::Pool> Accelerators::open_as(uid_t user) const {
  return Peer({.user = User{user, user}})
      .make(
          [](const SessionOptions& where) {
            return ok(accel::Pool::open({where, kPatience}));
          },
          SessionOptions{.node = kNear, .runtime_dir = cluster.runtime_dir()});
}

pid_t Accelerators::worker_of(NodeId node) const {
  return ask({"status"})
      .at("nodes")
      .at(static_cast<std::size_t>(node) / 4 - 1)
      .at("pool")
      .at("pid");
}

std::vector<pid_t> Accelerators::runners_of(NodeId node) const {
  const std::string worker = text(worker_of(node));
  std::vector<pid_t> runners;
  for (const std::string& name : names_in("/proc")) {
    if (std::isdigit(name.front()) != 0 && status_field(std::stoi(name), "PPid") == worker) {
      runners.push_back(std::stoi(name));
    }
  }
  return runners;
}

pid_t Accelerators::warm_runner_of(DeviceId device) const {
  ok(scale_once(pool, device));
  return runners_of(device.node).at(0);
}

void Accelerators::await_jobs(const std::string& state, long count) const {
  nlohmann::json jobs;
  if (!eventually([&] {
        jobs = ask({"accel", "jobs"}).at("jobs");
        return std::count_if(jobs.begin(), jobs.end(),
                             [&](const auto& job) { return job.at("state") == state; }) == count;
      })) {
    throw std::runtime_error("the jobs stay so: " + jobs.dump());
  }
}

}  // namespace porpoise::test
