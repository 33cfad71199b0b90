// One end of a link of the libfabric provider, with a program that checks each completion.
#pragma once

#include <map>

#include "provider/engine/link.hpp"

namespace porpoise::fuzz {

class ProviderEnd {
 public:
  static constexpr std::uint8_t kReadableKey = 0;
  static constexpr std::uint8_t kWritableKey = 1;

  struct Call {
    std::uint64_t flags = 0;
    std::uint16_t size = 0;
    std::uint8_t name = 0;  ///< The tag, or the key.
    std::uint64_t ignore = 0;
    std::uint16_t place = 0;
    std::size_t buffer_count = 1;
  };

  /// It borrows the channel until it gives up.
  ProviderEnd(std::optional<Channel>& channel, std::size_t budget);

  void post(const Call& call);
  bool pump(provider::Depth depth);
  void close_region(std::uint8_t key);
  /// Posts a receive for each message that waits for one. Returns whether there were any.
  bool receive_the_unexpected();
  /// Frees the buffers of what has completed. With an `honest_peer`, their bytes must be right.
  void collect(const ProviderEnd* honest_peer);

  /// The link is whole, and only receives are outstanding.
  [[nodiscard]] bool has_sent_everything() const;
  /// Gives up, and insists that nothing is left.
  void finish();

 private:
  /// Each buffer is allocated alone, so that a sanitizer sees a late or stray access.
  struct Transfer {
    provider::Order order;
    std::vector<std::vector<char>> buffers{};

    [[nodiscard]] std::string joined() const;
  };

  void receive(const provider::Order& order, provider::Buffers buffers);
  void transmit(const provider::Order& order, provider::Buffers buffers);
  void give_up();
  void check_bytes(const Transfer& transfer, std::size_t message_size) const;

  std::optional<Channel>& lent_channel_;
  const std::size_t budget_;
  std::map<std::uint8_t, std::string> memory_;
  std::map<void*, Transfer> outstanding_;
  std::uintptr_t last_context_ = 0;

  provider::Completions completions_;
  provider::Alarm alarm_;
  provider::Regions regions_;
  provider::Commons commons_;
  provider::Source source_{};
  provider::Link link_{commons_, source_};
};

}  // namespace porpoise::fuzz
