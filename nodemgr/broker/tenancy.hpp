// The broker's side of a lease: what those of TCP connections and of UDP flows have in common.
#pragma once

#include "nodemgr/broker/context.hpp"

namespace porpoise::sockets {

class Tenancy {
 public:
  struct Partner {
    local::Far far;
    OfferId offer;
    Terms terms;
  };

  struct Handlers {
    std::function<void(Message, std::vector<os::SharedFd>)> tell_program;
    /// The kernel has taken over. Comes once; the tenancy may be destroyed only afterwards.
    std::function<void(Reason, std::uint64_t consumed)> on_finished;
  };

  struct Parts {
    Context& context;
    std::shared_ptr<fabric::Connection> connection;
    Partner partner;
    std::shared_ptr<Listing> listing;
    Handlers handlers;
    std::uint32_t window;
  };

  static Result<std::shared_ptr<fabric::Connection>> connect(Context& context,
                                                             const local::ConnectionEnd& end);

  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;
  virtual ~Tenancy() { context_.memory -= cost_; }

  /// Maps the memory. The program gets it once the far end has done so too.
  Result<> begin(const os::Memory& inbox, const Bell& bell);

  /// `at_once` if this end's program needs it, and will not read the ring any more.
  virtual void leave(Reason reason, bool at_once) = 0;
  virtual void on_program_gone() = 0;
  virtual Left on_far_end_leaving(const Leave& news) = 0;
  virtual void tick(os::Deadline now) = 0;
  /// Brings the counters up to date.
  virtual void count() = 0;
  void check_link();
  [[nodiscard]] std::uint64_t cost() const { return cost_; }

 protected:
  /// A number, and since when it has had that value.
  struct Stillness {
    std::uint64_t value = 0;
    os::Deadline since = os::Clock::now();

    os::Clock::duration after(std::uint64_t now_value, os::Deadline now);
  };

  explicit Tenancy(Parts parts);

  virtual Result<> prepare(const os::Memory& inbox) = 0;
  virtual void on_notice(const fabric::Notice& notice) = 0;

  // These keep what they map, for lend(). The first counts against the budget.
  Result<std::byte*> map_own(const os::Memory& memory);
  Result<std::byte*> map_far(std::size_t size);

  /// Gives the program the memory and the far bell. False if descriptors are short.
  bool lend();
  [[nodiscard]] bool is_lent() const { return is_lent_; }
  /// The last call.
  void end_with(Reason reason, std::uint64_t consumed);

  [[nodiscard]] bool link_is_intact() const;
  /// Whether the link, or a lack of `traffic`, says that it should end.
  std::optional<Reason> outlived(std::uint64_t traffic, os::Deadline now);

  /// Moves `counted` up to what a program says, and returns by how much.
  static std::uint64_t catch_up(std::uint64_t& counted, std::uint64_t said);
  void count_bytes(std::uint64_t sent, std::uint64_t received);

  Context& context_;
  std::shared_ptr<fabric::Connection> connection_;
  Partner partner_;
  Handlers handlers_;
  std::uint32_t window_;
  std::shared_ptr<Listing> listing_;

 private:
  Result<std::byte*> map(const os::Memory& memory);
  void on_connection_event();
  [[nodiscard]] bool has_lower_link() const;

  fabric::LinkState link_;
  std::vector<os::SharedFd> memory_;  // Until the program has it.
  std::vector<os::Region> regions_;
  std::uint64_t cost_ = 0;
  Stillness traffic_;
  Stillness lower_links_;
  bool is_lent_ = false;
  os::EventLoop::Watch connection_watch_;
};

}  // namespace porpoise::sockets
