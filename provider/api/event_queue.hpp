// An event queue. The provider's own calls are all synchronous, so only the program writes to it.
#pragma once

#include <rdma/fi_eq.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "provider/api/fabric.hpp"

namespace porpoise::provider {

class EventQueue : public Object<EventQueue, fid_eq> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_EQ;

  EventQueue(Fabric& fabric, void* context);

  static int open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** queue,
                  void* context) noexcept;

 private:
  struct Event {
    std::uint32_t kind;
    std::string bytes;
  };

  ssize_t read(std::uint32_t* kind, void* buffer, std::size_t size, std::uint64_t flags);
  ssize_t wait_and_read(std::uint32_t* kind, void* buffer, std::size_t size, int timeout,
                        std::uint64_t flags);
  ssize_t write(std::uint32_t kind, const void* buffer, std::size_t size, std::uint64_t flags);

  Fabric::Use fabric_;
  std::mutex mutex_;
  std::condition_variable written_;
  std::deque<Event> events_;
};

}  // namespace porpoise::provider
