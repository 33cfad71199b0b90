#include "tests/fuzz/targets/live_node.hpp"

#include <netinet/in.h>

#include "tests/fuzz/target.hpp"

namespace porpoise::fuzz {

LiveNode::LiveNode() : loop_(must(os::EventLoop::create())) {
  nodemgr::Settings settings;
  settings.node = kId;
  settings.nodes = {kId};
  settings.fabrics = 2;
  settings.runtime_dir = dir_.path();
  settings.memory_limit = 64 << 20;
  settings.limits.user_objects = 200;
  node_ = must(nodemgr::Node::start(*loop_, settings));
  thread_ = std::thread([this] {
    // An input may ask it to stop.
    while (!is_ending_) {
      loop_->run_again();
    }
  });
  admin_ = must(local::BlockingClient::connect(dir_.path(), kId));
}

LiveNode::~LiveNode() {
  is_ending_ = true;
  loop_->post([this] { loop_->stop(); });
  thread_.join();
}

os::SharedFd LiveNode::dial(std::string_view extension) const {
  const auto directory = must(os::SocketDirectory::open(dir_.path()));
  return os::share(directory.connect(local::node_file(kId, extension)).value());
}

local::Status LiveNode::status() { return must(admin_->ask(local::GetStatus{})); }

void LiveNode::await_release(std::uint64_t objects, std::uint64_t memory) {
  const auto is_released = [&](const local::Status& now) {
    return now.users.at(0).objects <= objects && now.memory <= memory;
  };
  const os::Deadline deadline = os::Clock::now() + std::chrono::seconds(10);
  while (!is_released(status())) {
    insist(os::Clock::now() < deadline, "a manager lets go of all that a program has left");
  }
  for (const AdapterNo adapter : {AdapterNo{0}, AdapterNo{1}}) {
    if (!status().adapters.at(static_cast<std::size_t>(adapter)).enabled) {
      must(admin_->ask(local::SetLink{adapter, true}));
    }
  }
}

void LiveNode::ask_broker(const std::string& question) const {
  const auto lock = loop_->lock();
  std::ignore = node_->programs().broker().answer(kId, question);
}

std::array<os::SharedFd, 2> tcp_pair() {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const os::Fd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  os::Fd near(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // libFuzzer's timer interrupts calls.
  insist(::bind(listener.get(), name, size) == 0 && ::listen(listener.get(), 1) == 0 &&
             ::getsockname(listener.get(), name, &size) == 0 &&
             TEMP_FAILURE_RETRY(::connect(near.get(), name, size)) == 0,
         "loopback works");
  os::Fd far(static_cast<int>(
      TEMP_FAILURE_RETRY(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC))));
  const std::array ends{os::share(std::move(near)), os::share(std::move(far))};
  for (const os::SharedFd& end : ends) {
    const linger reset{1, 0};
    ::setsockopt(end->get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  }
  return ends;
}

}  // namespace porpoise::fuzz
