// What admins and the page can ask of the network manager.
#pragma once

#include "networkmgr/watch/monitor.hpp"

namespace porpoise::networkmgr {

/// Any thread but the loop's may call these, without its lock. Some wait for nodes.
class Desk {
 public:
  /// `on_changed` runs under the lock after each change of the configuration.
  Desk(os::EventLoop& loop, Registry& registry, Journal& journal, Monitor& monitor,
       std::function<void()> on_changed)
      : loop_(loop),
        registry_(registry),
        journal_(journal),
        monitor_(monitor),
        on_changed_(std::move(on_changed)) {}

  Result<proto::ClusterStatus> status(const proto::StatusRequest& request);
  Result<proto::EventList> events(const proto::EventsRequest& request);
  Result<proto::ConfigText> config(const proto::ConfigRequest& request);

  /// This one may be called from the loop too.
  Result<proto::Change> apply(const proto::ConfigText& request);
  Result<proto::Change> add_node(const proto::NodeRequest& request);
  Result<proto::Change> remove_node(const proto::NodeRequest& request);
  Result<proto::Change> replace_node(const proto::NodeRequest& request);
  Result<proto::Change> renew(const proto::NodeRequest& request);

  Result<proto::Change> set_link(const proto::LinkRequest& request);
  Result<proto::TestResult> test_link(const proto::TestRequest& request);

  // These return once the nodes know.
  Result<proto::Change> lend(const proto::LendRequest& request);
  Result<proto::Change> withdraw(const proto::LendRequest& request);
  /// `next_part` is false if there is none.
  Result<proto::Change> install(const std::function<bool(proto::PackagePart&)>& next_part);
  Result<proto::Change> remove_package(const proto::PackageRequest& request);

  /// For when the loop has stopped: calls that wait for it give up.
  void set_closing(bool is_closing) { is_closing_ = is_closing; }

 private:
  template <class Edit>
  Result<proto::Change> change(Edit edit);
  template <class Edit>
  Result<proto::Change> change_pool(Edit edit);
  Result<> poll_nodes(bool count_traffic);
  template <class Value, class Start>
  Result<Value> await(Start start);
  Result<proto::Outcome> order(std::uint32_t node, const proto::ToNode& order,
                               os::Clock::duration patience);

  os::EventLoop& loop_;
  Registry& registry_;
  Journal& journal_;
  Monitor& monitor_;
  std::function<void()> on_changed_;
  std::atomic<bool> is_closing_ = false;
};

}  // namespace porpoise::networkmgr
