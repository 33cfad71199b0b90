// The data path to a remote segment: its mappings, checked copies and error state.
#pragma once

#include <mutex>
#include <porpoise/segment.hpp>

#include "sisci/fabric/window.hpp"
#include "sisci/segment/mapping_core.hpp"

namespace porpoise::detail {

/// Safe from any thread. It outlives its segment's handle for as long as something uses it.
class RemoteMemory : public std::enable_shared_from_this<RemoteMemory> {
 public:
  enum class Fate : std::uint8_t { connected, removed, cut, owner_lost, released };

  /// The segment starts `lead` bytes into the far end's memory. `name` is for messages.
  static Result<std::shared_ptr<RemoteMemory>> open(std::shared_ptr<fabric::Connection> connection,
                                                    std::size_t lead, std::string name,
                                                    os::Residency residency);
  RemoteMemory(std::shared_ptr<fabric::Connection> connection, fabric::Window window,
               std::size_t lead, std::string name, os::Residency residency);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Access access() const noexcept { return access_; }

  Result<Mapping> map(const MapOptions& options);

  /// Whether the range may be reached with `wanted` access.
  [[nodiscard]] Result<> check(std::size_t offset, std::size_t size, Access wanted) const;
  /// Whether the owner and the link are there. Allocates nothing.
  [[nodiscard]] Result<> check_reachable() const noexcept;

  /// Copies a checked range. Success means that the bytes have arrived.
  [[nodiscard]] Result<> write(std::size_t offset, ConstBytes from,
                               copier::Route route) const noexcept;
  [[nodiscard]] Result<> read(std::size_t offset, Bytes to, copier::Route route) const noexcept;
  [[nodiscard]] Result<> copy(fabric::Direction direction, std::size_t offset, Bytes local,
                              copier::Route route) const noexcept;
  /// The same on the adapter's DMA engine, where that can do it.
  [[nodiscard]] Result<> copy_by_engine(fabric::Direction direction, std::size_t offset,
                                        Bytes local, copier::Route route) const noexcept;
  /// Whether a copy needs the owner to run, and so may take any time.
  [[nodiscard]] bool needs_owner() const noexcept { return window_.ordered(); }
  [[nodiscard]] bool has_engine() const noexcept { return connection_->traits().dma_engine; }

  /// By the copies above. What goes through a mapping cannot be seen.
  [[nodiscard]] std::uint64_t bytes_moved() const noexcept {
    return bytes_moved_.load(std::memory_order_relaxed);
  }

  void barrier() const noexcept { window_.barrier(); }
  [[nodiscard]] std::uint64_t link_changes() const noexcept { return connection_->link().changes; }

  /// The fate of accesses made since link_changes() returned `changes`.
  [[nodiscard]] SequenceStatus status_since(std::uint64_t changes) const noexcept;

  /// Ends the connection. If it is cut or released, all mappings turn into scratch memory.
  void end(Fate fate);

  /// What a member shows to a group's restarted home.
  [[nodiscard]] os::Memory memory() const;

 private:
  [[nodiscard]] Result<> transfer(fabric::Direction direction, std::size_t offset, Bytes local,
                                  std::uint64_t changes) const noexcept;
  [[nodiscard]] Result<> outcome_since(std::uint64_t changes) const noexcept;

  void count(std::size_t bytes) const noexcept {
    bytes_moved_.fetch_add(bytes, std::memory_order_relaxed);
  }

  mutable std::atomic<std::uint64_t> bytes_moved_ = 0;
  std::shared_ptr<fabric::Connection> connection_;
  fabric::Window window_;
  std::string name_;
  os::Residency residency_;
  std::size_t lead_;
  std::size_t size_;
  Access access_;
  std::atomic<Fate> fate_ = Fate::connected;
  mutable std::mutex mutex_;  // Guards mappings_ and the connection's memory.
  std::vector<std::weak_ptr<MappingCore>> mappings_;
};

}  // namespace porpoise::detail
