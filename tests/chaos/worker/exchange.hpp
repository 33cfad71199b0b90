// One piece of checked work between two workers, steered over a channel of its own. The guest has
// called, and the host has accepted.
#pragma once

#include <porpoise/porpoise.hpp>

#include "tests/chaos/worker/crew.hpp"

namespace porpoise::chaos {

class Exchange {
 public:
  /// Greets the other end. The host passes no seed, and takes the guest's.
  Exchange(const Session& session, Channel channel, const Name& own, std::uint64_t seed = 0,
           std::uint64_t kind = 0);

  void tell(std::uint64_t word);
  std::uint64_t hear();

  /// Both ends call it last. The guest closes only once the host has heard everything.
  void finish_as_guest();
  void finish_as_host();

  /// For what needs managers and a link. If a fault is in the way, both ends give up.
  template <class T>
  T set_up(Result<T> result) {
    if (!result) {
      give_up(result.error());
    }
    return must(std::move(result));
  }

  /// For what only the peer's death may spoil.
  template <class T>
  T insist(Result<T> result) {
    if (!result) {
      report_loss(result.error());
    }
    return must(std::move(result));
  }

  /// The same, but a link that is down is waited for.
  template <class Attempt>
  auto persist(Attempt attempt) {
    while (true) {
      auto result = attempt();
      if (result || result.error().code() != Errc::link_down) {
        return insist(std::move(result));
      }
      pause();
    }
  }

  [[noreturn]] void report_loss(const Error& error) const;
  static void pause();

  [[nodiscard]] AdapterNo any_adapter();
  [[nodiscard]] std::uint64_t kind() const { return kind_; }

  const Session& session;
  Channel channel;
  Dice plan{0};  ///< Rolled alike at both ends.
  Dice whim{0};  ///< For what the other end need not know.

 private:
  [[noreturn]] void give_up(const Error& cause);

  Name peer_{};
  std::uint64_t kind_ = 0;
};

/// Ends the program unless a fault explains that a call to a manager failed so.
void insist_on_excuse(const Error& error);

// The two halves of each kind of exchange.

void send_messages(Exchange& exchange);
void echo_messages(Exchange& exchange);
void store_blocks(Exchange& exchange);
void copy_blocks(Exchange& exchange);
void check_blocks(Exchange& exchange);
void raise_interrupts(Exchange& exchange);
void count_interrupts(Exchange& exchange);
void raise_data_interrupts(Exchange& exchange);
void check_data_interrupts(Exchange& exchange);

}  // namespace porpoise::chaos
