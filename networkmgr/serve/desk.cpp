#include "networkmgr/serve/desk.hpp"

#include <future>

#include "sisci/os/failure.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr std::chrono::seconds kOrderPatience{10};
constexpr std::chrono::seconds kTestPatience{100};
constexpr std::uint64_t kLargestTest = std::uint64_t{4} << 30;

}  // namespace

/// `start` runs under the lock, and gets the function that ends the wait.
template <class Value, class Start>
Result<Value> Desk::await(Start start) {
  const auto promise = std::make_shared<std::promise<Result<Value>>>();
  auto future = promise->get_future();
  if (const auto lock = loop_.lock()) {
    start([promise](Result<Value> value) { promise->set_value(std::move(value)); });
  }
  while (future.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (is_closing_) {
      return fail(Errc::cancelled, "the network manager is stopping; try again");
    }
  }
  return future.get();
}

template <class Edit>
Result<proto::Change> Desk::change(Edit edit) {
  const auto lock = loop_.lock();
  proto::Change made = TRY(edit());
  monitor_.publish(made);
  on_changed_();
  return made;
}

template <class Edit>
Result<proto::Change> Desk::change_pool(Edit edit) {
  proto::Change made = TRY(change(edit));
  std::ignore = poll_nodes(false);  // The change stands, and a node that is late gets it later.
  return made;
}

Result<> Desk::poll_nodes(bool count_traffic) {
  TRY(await<bool>(
      [&](auto done) { monitor_.roster().poll_all(count_traffic, [done] { done(true); }); }));
  return {};
}

Result<proto::ClusterStatus> Desk::status(const proto::StatusRequest& request) {
  TRY(request.fresh() ? poll_nodes(request.count_traffic()) : Result<>());
  const auto lock = loop_.lock();
  proto::ClusterStatus status = monitor_.look();
  registry_.shelf().list(Shelf::Detail::full, *status.mutable_packages());
  for (proto::NodeStatus& node : *status.mutable_nodes()) {
    for (proto::AdapterStatus& adapter : *node.mutable_adapters()) {
      if (!request.with_neighbours()) {
        adapter.clear_neighbours();
      }
    }
  }
  return status;
}

Result<proto::EventList> Desk::events(const proto::EventsRequest& request) {
  const auto lock = loop_.lock();
  return journal_.list(request);
}

Result<proto::ConfigText> Desk::config(const proto::ConfigRequest& /*request*/) {
  const auto lock = loop_.lock();
  proto::ConfigText config;
  config.set_text(registry_.state().configuration());
  config.set_file(printable((registry_.dir() / kConfigFile).native(), PATH_MAX));
  return config;
}

Result<proto::Change> Desk::apply(const proto::ConfigText& request) {
  return change([&] { return registry_.apply(request); });
}

Result<proto::Change> Desk::add_node(const proto::NodeRequest& request) {
  return change([&] { return registry_.add_node(request); });
}

Result<proto::Change> Desk::remove_node(const proto::NodeRequest& request) {
  return change([&] { return registry_.remove_node(request); });
}

Result<proto::Change> Desk::replace_node(const proto::NodeRequest& request) {
  return change([&] { return registry_.replace_node(request); });
}

Result<proto::Change> Desk::renew(const proto::NodeRequest& request) {
  return change([&] { return registry_.renew(request.node()); });
}

Result<proto::Change> Desk::lend(const proto::LendRequest& request) {
  return change_pool([&] { return registry_.lend(Loan::begins, request); });
}

Result<proto::Change> Desk::withdraw(const proto::LendRequest& request) {
  return change_pool([&] { return registry_.lend(Loan::ends, request); });
}

Result<proto::Change> Desk::install(const std::function<bool(proto::PackagePart&)>& next_part) {
  std::unique_ptr<Delivery> delivery;
  for (proto::PackagePart part; !part.last();) {
    if (!next_part(part)) {
      return fail(Errc::cancelled, "the package did not come whole");
    }
    if (!delivery) {
      delivery = TRY(Delivery::begin(registry_.dir(), part.manifest()));
    }
    TRY(delivery->add_code(part.code()));
  }
  TRY(delivery->finish());
  return change_pool([&] { return registry_.shelf().install(*delivery); });
}

Result<proto::Change> Desk::remove_package(const proto::PackageRequest& request) {
  return change_pool([&] { return registry_.shelf().remove(request); });
}

Result<proto::Outcome> Desk::order(std::uint32_t node, const proto::ToNode& order,
                                   os::Clock::duration patience) {
  const auto id = static_cast<NodeId>(node <= UINT16_MAX ? node : 0);
  return await<proto::Outcome>(
      [&](auto done) { monitor_.roster().order(id, order, patience, done); });
}

Result<proto::Change> Desk::set_link(const proto::LinkRequest& request) {
  proto::ToNode message;
  *message.mutable_set_link() = request;
  TRY(order(request.node(), message, kOrderPatience));
  proto::Change made;
  made.add_changes(fmt::format("the link of node {}, adapter {}, is {}", request.node(),
                               request.adapter(), request.up() ? "up" : "down"));
  return made;
}

Result<proto::TestResult> Desk::test_link(const proto::TestRequest& request) {
  if (request.bytes() == 0 || request.bytes() > kLargestTest ||
      request.adapter() >= local::kMaxAdapters) {
    return fail(Errc::invalid_argument, "a test moves from 1 byte to {}, through adapter 0 to {}",
                size_text(kLargestTest), local::kMaxAdapters - 1);
  }
  proto::ToNode message;
  message.mutable_serve_test();
  const std::uint32_t port = TRY(order(request.to(), message, kOrderPatience)).port();
  *message.mutable_run_test()->mutable_test() = request;
  message.mutable_run_test()->set_port(port);
  return TRY(order(request.from(), message, kTestPatience)).test();
}

}  // namespace porpoise::networkmgr
