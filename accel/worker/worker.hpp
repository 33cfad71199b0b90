// Offers a node's devices to the pool, and answers the programs that call.
#pragma once

#include "accel/worker/device.hpp"

namespace porpoise::accel {

class Worker {
 public:
  /// If there are no `devices`, it stays to say why. It stops the loop when the node no longer
  /// lends, and its requests have ended.
  Worker(os::EventLoop& loop, Site site, Result<std::vector<local::DeviceStatus>> devices,
         Listener listener);

 private:
  struct Caller {
    uid_t user;
    std::unique_ptr<Line> line;  ///< Null once it has become a lane.
  };
  using Callers = std::list<Caller>;

  void follow(const local::PoolPlan& plan);
  void accept();
  void serve(Callers::iterator caller, Message message);
  void forget(Callers::iterator caller);

  [[nodiscard]] Result<> check_may_serve(uid_t user) const;
  Result<Device*> lent_device(std::uint8_t index);
  Result<Message> answer(uid_t user, const Probe& probe) const;
  Result<Message> answer(uid_t user, const Survey& survey) const;
  Result<Message> answer(uid_t user, const Borrow& request);
  Result<Message> answer(uid_t user, const GiveBack& request);
  Result<> set_borrower(Device& device, std::optional<uid_t> borrower);
  [[nodiscard]] std::filesystem::path borrowers_file() const;

  [[nodiscard]] local::PoolStatus status() const;
  [[nodiscard]] bool is_in_use() const;
  void on_change();
  void tick();

  os::EventLoop& loop_;
  const Site site_;
  std::string problem_;
  std::optional<local::DeviceMask> lent_;
  Closer closer_;
  Listener listener_;
  JobLog log_;
  ManagerLine manager_;
  Stock stock_;
  std::list<Device> devices_;
  Callers callers_;
  std::map<uid_t, std::size_t> callers_of_;
  os::EventLoop::Watch accept_watch_;
  os::EventLoop::Watch report_timer_;
  os::EventLoop::Watch tick_timer_;
};

}  // namespace porpoise::accel
