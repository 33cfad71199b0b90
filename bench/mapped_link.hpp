// Messages that are stored into the other side's memory, and found by watching one's own.
#pragma once

#include "bench/word_watcher.hpp"
#include "sisci/os/bytes.hpp"

namespace porpoise::bench {

/// The head of a message is stored last, so it doubles as the flag that the message is complete.
/// An Outbox has the data() and publish() of a Mapping. `inbox` must outlive the link.
template <class Outbox>
class MappedLink {
 public:
  MappedLink(Side& side, Bytes inbox, Outbox outbox)
      : inbox_(inbox.data()),
        outbox_(std::move(outbox)),
        message_(side.parameters().size),
        watcher_(side) {}

  Result<> send(const Payload& payload, std::uint64_t serial) {
    if (const Bytes message = message_.bytes(); message.size() > kHead) {
      payload.write(message, serial);
      copy_bytes(outbox_.data() + kHead, &message[kHead], message.size() - kHead);
    }
    outbox_.publish(0, payload.head(serial));
    return {};
  }

  Result<> receive(const Payload& payload, std::uint64_t serial) {
    const std::atomic_ref flag(*reinterpret_cast<std::uint64_t*>(inbox_));
    // Pairs with the other side's publish().
    const std::uint64_t head =
        TRY(watcher_.next([flag] { return flag.load(std::memory_order_acquire); }));
    const Bytes message = message_.bytes();
    if (message.size() == kHead) {
      return payload.check(bytes_of(head), serial);
    }
    copy_bytes(message.data(), inbox_, message.size());
    return payload.check(message, serial);
  }

 private:
  static constexpr std::size_t kHead = Payload::kHeadSize;

  std::byte* inbox_;
  Outbox outbox_;
  Buffer message_;
  WordWatcher watcher_;
};

}  // namespace porpoise::bench
