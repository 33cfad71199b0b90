// A reliable datagram endpoint: what it is bound to, and the checks on each call.
#pragma once

#include <rdma/fi_endpoint.h>

#include <list>

#include "provider/api/address_vector.hpp"
#include "provider/api/completion_queue.hpp"
#include "provider/api/counter.hpp"

namespace porpoise::provider {

class Endpoint : public Object<Endpoint, fid_ep> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_EP;

  Endpoint(Domain& domain, const fi_info& info, std::unique_ptr<Connector> connector,
           void* context);

  /// The settings of one direction.
  struct Side {
    std::uint64_t default_flags = 0;  ///< For calls that take none.
    std::uint64_t forced_flags = FI_COMPLETION;
    std::optional<CompletionQueue::Use> queue{};
  };

  static int open(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context) noexcept;
  static int bind_to(Endpoint& self, struct fid* other, std::uint64_t flags);
  static int control_of(Endpoint& self, int command, void* argument);

  ~Endpoint();

  [[nodiscard]] const Side& transmitting() const noexcept { return transmitting_; }
  [[nodiscard]] const Side& receiving() const noexcept { return receiving_; }

  /// Runs `post` on the engine, if the endpoint is enabled and can do all that `kind` names.
  template <class Post>
  [[gnu::always_inline]] ssize_t with_engine(std::uint64_t kind, Post post) noexcept {
    return guarded([&] {
      if ((usable_ & kind) != kind) [[unlikely]] {
        return refuse_call();
      }
      const Progress::Lock lock(domain_->progress());
      return post(*engine_);
    });
  }

 private:
  int bind_queue(CompletionQueue& queue, std::uint64_t flags);
  int bind_counter(Counter& counter, std::uint64_t flags);
  int enable();
  int access_flags(bool sets, std::uint64_t& flags);
  ssize_t cancel(void* context);
  int get_name(void* address, std::size_t* size);
  [[gnu::cold]] [[nodiscard]] int refuse_call() const;

  Domain::Use domain_;
  std::uint64_t usable_ = 0;  // The capabilities, once it is enabled.
  const std::uint64_t capabilities_;
  Side transmitting_;
  Side receiving_;
  Bindings bindings_;
  std::optional<AddressVector::Use> addresses_;
  std::list<Counter::Use> counters_;
  std::unique_ptr<Connector> connector_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace porpoise::provider
