#include "sisci/os/fork.hpp"

#include <pthread.h>

#include <mutex>
#include <unordered_set>
#include <vector>

namespace porpoise::os {

unsigned process_generation = 0;

namespace {

struct Registry {
  std::mutex mutex;
  std::unordered_set<int> lifelines;
  std::vector<std::shared_ptr<void>> abandoned;
};

Registry& registry();

void after_fork_in_child() {
  ++process_generation;
  for (const int fd : registry().lifelines) {
    ::close(fd);
  }
  registry().lifelines.clear();
  registry().mutex.unlock();
}

Registry& registry() {
  // Never destroyed, since library threads may outlive exit handlers.
  static Registry* const kRegistry = [] {
    ::pthread_atfork([] { registry().mutex.lock(); }, [] { registry().mutex.unlock(); },
                     after_fork_in_child);
    return new Registry;
  }();
  return *kRegistry;
}

}  // namespace

Lifeline::Lifeline(SharedFd fd) : fd_(std::move(fd)) {
  const std::lock_guard lock(registry().mutex);
  registry().lifelines.insert(get());
}

Lifeline::~Lifeline() {
  const std::lock_guard lock(registry().mutex);
  registry().lifelines.erase(get());
  fd_.reset();
}

void abandon(std::shared_ptr<void> object) {
  const std::lock_guard lock(registry().mutex);
  registry().abandoned.push_back(std::move(object));
}

}  // namespace porpoise::os
