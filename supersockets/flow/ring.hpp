// A view of a flow's memory, from either end, and the steps by which anyone ends the flow.
#pragma once

#include "supersockets/endpoint.hpp"
#include "supersockets/flow/layout.hpp"
#include "supersockets/reason.hpp"
#include "supersockets/stream/end.hpp"

namespace porpoise::sockets::flow {

struct Datagram {
  Bytes payload;
  std::uint16_t writer_cpu;
};

struct Resent {
  std::uint64_t datagrams = 0;
  std::uint64_t bytes = 0;
};

struct Ring {
  ReaderPage* reader;
  WriterPage* writer;
  Shape shape;
  bool coherent;  ///< If not, stores to the other end's page are posted, and may vanish.
  bool is_readers;

  static Ring over(std::byte* near, std::byte* far, Shape shape, bool coherent,
                   bool is_readers) noexcept {
    return {reinterpret_cast<ReaderPage*>(is_readers ? near : far),
            reinterpret_cast<WriterPage*>(is_readers ? far : near), shape, coherent, is_readers};
  }

  [[nodiscard]] Cell& cell(std::uint64_t number) const noexcept {
    return reinterpret_cast<Cell*>(inbox() + kPageBytes)[number & (shape.cells() - 1)];
  }
  [[nodiscard]] std::byte* data_at(std::uint64_t position) const noexcept {
    return inbox() + shape.data_offset() + (position & (shape.data_bytes - 1));
  }

  /// The datagram with that number, if it has arrived whole. Any content is safe to pass.
  [[nodiscard]] std::optional<Datagram> find(std::uint64_t number) const noexcept {
    Cell& found = cell(number);
    const Tag tag{found.tag.load(std::memory_order_acquire)};  // pairs with Writer::commit
    if (!tag.is_of(number)) {
      return std::nullopt;
    }
    const bool is_in_cell = tag.size() <= kBytesInCell;
    const std::uint64_t position = is_in_cell ? 0 : found.position.load(std::memory_order_relaxed);
    const Bytes payload(is_in_cell ? found.payload.data() : data_at(position), tag.size());
    if (!coherent && found.sum.load() != sum_of(number, tag, position, payload)) [[unlikely]] {
      return std::nullopt;
    }
    return Datagram{payload, tag.cpu()};
  }
  static std::uint64_t sum_of(std::uint64_t number, Tag tag, std::uint64_t position,
                              ConstBytes payload) noexcept;

  /// From the writer's end this reads across the link, and a dead one gives all ones.
  [[nodiscard]] Cursor cursor() const noexcept {
    return {reader->cursor.load(std::memory_order_acquire)};
  }
  [[nodiscard]] bool is_sane(Cursor cursor) const noexcept {
    return cursor.left() <= shape.cells();
  }

  /// Reason::none while the flow goes on.
  [[nodiscard]] Reason leaving() const noexcept {
    return to_reason((is_readers ? reader->leaving : writer->leaving).load());
  }
  [[nodiscard]] bool is_leaving() const noexcept {
    return (is_readers ? reader->leaving : writer->leaving).load(std::memory_order_acquire) != 0;
  }

  /// Sends earlier stores on their way, ahead of later stores and loads.
  void fence() const noexcept { coherent ? os::store_load_fence() : os::device_fence(); }
  /// Waits until earlier stores have landed, and those that the other end fenced before.
  void barrier() const noexcept;

  // ---- Ending. Each step may be repeated, by a program or its broker.

  /// From here on the writer uses the kernel. The first reason stands.
  void stop(Reason reason) const noexcept;

  /// After stop(): settles which datagrams count. These three need the reader's host.
  Cursor seal() const noexcept;
  /// Seals, and takes what is unread from the reader, to be sent again through the kernel.
  Cursor give_back() const noexcept;
  /// Seals, and throws what is unread away.
  void discard() const noexcept;

  /// Sends what `returned` has left from `socket`, and then tells the reader.
  Resent resend(Cursor returned, int socket, const Endpoint& to) const noexcept;

  /// Whether the reader has returned datagrams, which only the caller may now resend().
  [[nodiscard]] bool claim_resending() const noexcept;
  /// The rest of that, for the writer's end.
  void finish_resending(int socket, const Endpoint& to) const noexcept;

 private:
  [[nodiscard]] std::byte* inbox() const noexcept { return reinterpret_cast<std::byte*>(reader); }
};

}  // namespace porpoise::sockets::flow
