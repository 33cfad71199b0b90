#include "tests/rig/traffic.hpp"

#include "tests/rig/expect.hpp"
#include "tests/rig/pattern.hpp"

namespace porpoise::test {
namespace {

// Mostly small, with a message of any size now and then.
Buffer numbered(std::uint64_t number, std::size_t max_size) {
  const std::size_t limit = number % 8 == 0 ? max_size : 200;
  return pattern(number * 2654435761U % (limit + 1), number);
}

}  // namespace

Echo::Echo(Channel& channel) : channel_(channel), thread_(in_background([this] { run(); })) {}

Echo::~Echo() { (void)channel_.close(); }

Remote<Echo> Echo::on(const Remote<Channel>& channel) {
  return channel.make([](Channel& own) { return Echo(own); });
}

void Echo::run() {
  auto message = channel_.peek();
  while (message && channel_.send(*message) && channel_.consume()) {
    message = channel_.peek();
  }
  // After a failure this ends the other side's stream too early, which that side reports.
  (void)channel_.shutdown();
}

Traffic::Traffic(Channel& channel)
    : channel_(channel),
      sender_(in_background([this] { send_all(); })),
      receiver_(in_background([this] { receive_all(); })) {
  EXPECT_TRUE(flows());
}

Traffic::~Traffic() { (void)channel_.close(); }

bool Traffic::flows() const {
  const std::uint64_t on_their_way = sent_ + 1;
  return eventually([&] { return returned_ > on_their_way; });
}

Result<> Traffic::finish() {
  stopping_ = true;
  sender_.join();
  receiver_.join();
  if (!receiving_ && receiving_.error().code() != Errc::closed) {
    return receiving_;
  }
  if (sending_) {
    EXPECT_EQ(returned_, sent_) << "messages were lost";
  }
  return sending_;
}

void Traffic::send_all() {
  while (!stopping_) {
    sending_ = channel_.send(numbered(sent_, channel_.max_message()), kPatience);
    if (!sending_) {
      return;
    }
    ++sent_;
  }
  sending_ = channel_.shutdown();
}

void Traffic::receive_all() {
  Buffer buffer(channel_.max_message());
  while (true) {
    const auto size = channel_.receive(buffer, kPatience);
    if (!size) {
      receiving_ = verdict(size);
      return;
    }
    ASSERT_TRUE(same_bytes(Bytes(buffer).first(*size), numbered(returned_, buffer.size())))
        << "message " << returned_;
    ++returned_;
  }
}

}  // namespace porpoise::test
