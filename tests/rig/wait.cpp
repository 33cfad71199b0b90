#include "tests/rig/wait.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "tests/rig/procfs.hpp"

namespace porpoise::test {

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds limit) {
  const auto deadline = Clock::now() + limit;
  for (auto pause = 50us; !condition(); pause = std::min(2 * pause, 10'000us)) {
    if (Clock::now() > deadline) {
      return condition();
    }
    std::this_thread::sleep_for(pause);
  }
  return true;
}

bool readable(int descriptor, std::chrono::milliseconds limit) {
  pollfd entry{.fd = descriptor, .events = POLLIN, .revents = 0};
  while (::poll(&entry, 1, static_cast<int>(limit.count())) < 0 && errno == EINTR) {
  }
  return (entry.revents & POLLIN) != 0;
}

bool settles(const std::function<bool()>& arm, int descriptor) {
  return eventually([&] { return arm() && !readable(descriptor); });
}

Clock::duration time_of(const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  return Clock::now() - start;
}

std::jthread in_background(std::function<void()> work) {
  return std::jthread([work = std::move(work)] {
    try {
      work();
    } catch (const std::exception& error) {
      ADD_FAILURE() << "on another thread: " << error.what();
    }
  });
}

std::jthread asleep_in(std::function<void()> wait) {
  const auto started = std::make_shared<Mailbox<pid_t>>();
  auto thread = in_background([started, wait = std::move(wait)] {
    started->put(::gettid());
    EXPECT_LT(time_of(wait), kPatience) << "the sleeper was not woken";
  });
  await_sleep(started->take());
  return thread;
}

}  // namespace porpoise::test
