#include "sisci/segment/remote_memory.hpp"

#include "sisci/session/handles.hpp"

namespace porpoise {
namespace detail {
namespace {

Failure failure_for(RemoteMemory::Fate fate) noexcept {
  using enum RemoteMemory::Fate;
  switch (fate) {
    case removed:
      return fail_fixed(Errc::closed, "the owner has removed the segment; disconnect from it");
    case cut:
      return fail_fixed(Errc::closed, "the owner has cut this connection to its segment");
    case released:
      return fail_fixed(Errc::cancelled, "this program has disconnected from the segment");
    default:
      return fail_fixed(Errc::peer_lost,
                        "the segment's owner has died; disconnect, and connect to its successor");
  }
}

}  // namespace

Result<std::shared_ptr<RemoteMemory>> RemoteMemory::open(
    std::shared_ptr<fabric::Connection> connection, std::size_t lead, std::string name,
    os::Residency residency) {
  if (lead > connection->far_size()) {
    return fail(Errc::protocol_error, "{} starts past the end of its memory", name);
  }
  fabric::Window window = TRY(fabric::Window::open(*connection, residency));
  return std::make_shared<RemoteMemory>(std::move(connection), std::move(window), lead,
                                        std::move(name), residency);
}

RemoteMemory::RemoteMemory(std::shared_ptr<fabric::Connection> connection, fabric::Window window,
                           std::size_t lead, std::string name, os::Residency residency)
    : connection_(std::move(connection)),
      window_(std::move(window)),
      name_(std::move(name)),
      residency_(residency),
      lead_(lead),
      size_(connection_->far_size() - lead),
      access_(connection_->far_access()) {}

Result<Mapping> RemoteMemory::map(const MapOptions& options) {
  if (!connection_->traits().can_map) {
    return fail(Errc::not_supported,
                "cannot map {}: its fabric has no pointer mapping; use put, get or DMA", name_);
  }
  os::MapRequest request = TRY(plan_mapping(options, size_, residency_, name_));
  TRY(check(request.offset, request.size, request.access));
  request.offset += lead_;
  const std::lock_guard lock(mutex_);
  if (const Fate fate = fate_; fate != Fate::connected) {
    return failure_for(fate);
  }
  auto mapping = std::make_shared<MappingCore>(
      TRY(os::Region::map(connection_->far_memory(), request)), shared_from_this());
  if (mappings_.size() == mappings_.capacity()) {
    std::erase_if(mappings_, [](const auto& each) { return each.expired(); });
  }
  mappings_.push_back(mapping);
  return Handles::own<Mapping>(mapping, mapping->region().bytes(), !window_.coherent());
}

Result<> RemoteMemory::check(std::size_t offset, std::size_t size, Access wanted) const {
  if (wanted > access_) {
    return fail(Errc::permission_denied,
                "{} is read-only for this user; use Access::read, or ask its owner for more",
                name_);
  }
  return check_range(offset, size, size_, name_);
}

Result<> RemoteMemory::check_reachable() const noexcept { return outcome_since(link_changes()); }

Result<> RemoteMemory::write(std::size_t offset, ConstBytes from,
                             copier::Route route) const noexcept {
  const std::uint64_t changes = link_changes();
  TRY(outcome_since(changes));
  count(from.size());
  if (needs_owner()) {
    return transfer(fabric::Direction::push, offset,
                    {const_cast<std::byte*>(from.data()), from.size()}, changes);
  }
  window_.write(lead_ + offset, from, route);
  window_.barrier();
  return outcome_since(changes);
}

Result<> RemoteMemory::read(std::size_t offset, Bytes to, copier::Route route) const noexcept {
  const std::uint64_t changes = link_changes();
  TRY(outcome_since(changes));
  count(to.size());
  if (needs_owner()) {
    return transfer(fabric::Direction::pull, offset, to, changes);
  }
  window_.read(lead_ + offset, to, route);
  window_.barrier();  // The loads must be over before the link is judged.
  return outcome_since(changes);
}

Result<> RemoteMemory::transfer(fabric::Direction direction, std::size_t offset, Bytes local,
                                std::uint64_t changes) const noexcept {
  // It gives up only for a cause that shows here.
  return connection_->transfer(direction, lead_ + offset, local, changes) ? Result<>()
                                                                          : outcome_since(changes);
}

Result<> RemoteMemory::copy(fabric::Direction direction, std::size_t offset, Bytes local,
                            copier::Route route) const noexcept {
  return direction == fabric::Direction::push ? write(offset, local, route)
                                              : read(offset, local, route);
}

Result<> RemoteMemory::copy_by_engine(fabric::Direction direction, std::size_t offset, Bytes local,
                                      copier::Route route) const noexcept {
  const std::uint64_t changes = link_changes();
  const fabric::EngineCopy copied = connection_->copy_by_engine(direction, lead_ + offset, local);
  if (copied == fabric::EngineCopy::declined) {
    return copy(direction, offset, local, route);
  }
  count(local.size());
  window_.barrier();
  TRY(outcome_since(changes));
  if (copied == fabric::EngineCopy::failed) {
    return fail_fixed(Errc::system,
                      "the DMA engine failed; see the kernel log, or load porpoise_ntb with "
                      "use_dma=0 to copy on the CPU");
  }
  return {};
}

SequenceStatus RemoteMemory::status_since(std::uint64_t changes) const noexcept {
  if (fate_ != Fate::connected) {
    return SequenceStatus::disconnected;
  }
  const fabric::LinkState link = connection_->link();
  if (link.revoked) {
    return SequenceStatus::disconnected;
  }
  if (!link.up) {
    return SequenceStatus::link_down;
  }
  return link.changes == changes ? SequenceStatus::ok : SequenceStatus::retry;
}

Result<> RemoteMemory::outcome_since(std::uint64_t changes) const noexcept {
  switch (status_since(changes)) {
    case SequenceStatus::ok:
      return {};
    case SequenceStatus::disconnected:
      return failure_for(fate_ == Fate::connected ? Fate::cut : fate_.load());
    case SequenceStatus::retry:
      return fail_fixed(Errc::link_down, "the link went down during the transfer; repeat it");
    default:
      return fail_fixed(Errc::link_down,
                        "the link is down; `porpoise status` shows where, and the connection "
                        "works again when it returns");
  }
}

void RemoteMemory::end(Fate fate) {
  const std::lock_guard lock(mutex_);
  // Before the blanking, so that no copy to scratch memory can count as a success.
  const Fate before = fate_.exchange(fate);
  connection_->drop_far_memory();
  if (before == Fate::cut || before == Fate::released) {
    return;
  }
  window_.blank();
  if (fate == Fate::cut || fate == Fate::released) {
    for (const auto& each : std::exchange(mappings_, {})) {
      if (const auto mapping = each.lock()) {
        mapping->region().blank();
      }
    }
  }
}

os::Memory RemoteMemory::memory() const {
  const std::lock_guard lock(mutex_);
  return connection_->far_memory();
}

}  // namespace detail

using detail::Handles;

SequenceStatus Sequence::start() {
  const auto* memory = Handles::get(*this);
  if (memory == nullptr) {
    return SequenceStatus::disconnected;
  }
  link_changes_ = memory->link_changes();
  return memory->status_since(link_changes_);
}

SequenceStatus Sequence::check() const {
  const auto* memory = Handles::get(*this);
  if (memory == nullptr) {
    return SequenceStatus::disconnected;
  }
  memory->barrier();
  return memory->status_since(link_changes_);
}

}  // namespace porpoise
