#include "sisci/fabric/ntb/ntb_connection.hpp"

#include <mutex>

#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/fork.hpp"

namespace porpoise::fabric::ntb {
namespace {

// Leaves room for the rest of a notice.
constexpr std::size_t kLongestReason = PORPOISE_MAX_NOTICE - 32;

struct LineNotice {
  Notice::Kind kind{};
  local::Refusal reason{};
  auto fields() { return std::tie(kind, reason); }
};

int descriptor_of(const std::optional<os::Doorbell>& bell) {
  return bell ? bell->descriptor() : -1;
}

class NtbConnection final : public Connection {
 public:
  /// `rings` says whether the far end will have doorbells.
  NtbConnection(os::SharedFd line, const porpoise_line_info& info, os::SharedFd view, bool rings,
                std::shared_ptr<const Monitor> monitor)
      : line_(std::in_place, std::move(line)),
        info_(info),
        bell_pull_(rings ? view : nullptr),
        view_(std::move(view)),
        monitor_(std::move(monitor)) {}

  [[nodiscard]] Traits traits() const noexcept override {
    return {.can_map = true,
            .coherent = info_.link == PORPOISE_LOOPBACK,
            .dma_engine = info_.dma_engine != 0};
  }
  [[nodiscard]] std::size_t far_size() const noexcept override { return info_.far_size; }
  [[nodiscard]] Access far_access() const noexcept override {
    return static_cast<Access>(info_.far_access);
  }
  [[nodiscard]] os::Memory far_memory() const override {
    return info_.far_size != 0 ? memory_of(view(), info_.far_size) : os::Memory{};
  }

  void drop_far_memory() noexcept override {
    const std::lock_guard lock(view_mutex_);
    view_.reset();
  }

  void revoke() override { ::ioctl(descriptor(), PORPOISE_REVOKE); }

  // A link dies before the kernel hears of it, so stores can vanish while it still counts as up.
  void read_back() noexcept override {
    const std::uint32_t changes = monitor_->link_changes(info_.link);
    if (!traits().coherent && !monitor_->canary_lives(info_.link) && changes % 2 == 0 &&
        changes == monitor_->link_changes(info_.link)) {
      ++lapses_;
    }
  }

  EngineCopy copy_by_engine(Direction direction, std::size_t offset,
                            Bytes local) noexcept override {
    const os::SharedFd far = info_.dma_engine != 0 ? view() : nullptr;
    if (!far || local.empty() || local.size() > PORPOISE_MAX_COPY) {
      return EngineCopy::declined;
    }
    const porpoise_copy copy{.address = reinterpret_cast<std::uintptr_t>(local.data()),
                             .offset = offset,
                             .size = static_cast<std::uint32_t>(local.size()),
                             .direction = static_cast<std::uint32_t>(direction)};
    if (::ioctl(far->get(), PORPOISE_COPY, &copy) == 0) {
      return EngineCopy::done;
    }
    return errno == EIO || errno == ETIMEDOUT ? EngineCopy::failed : EngineCopy::declined;
  }

  void ring(Bell bell) noexcept override {
    if (bell_pull_) {
      ::ioctl(bell_pull_->get(), PORPOISE_RING, static_cast<unsigned long>(bell));
    }
  }

  [[nodiscard]] Pull pull() const override { return {monitor_->descriptor(), PORPOISE_RING_AT}; }

  [[nodiscard]] LinkState link() const noexcept override {
    const std::uint32_t changes = monitor_->link_changes(info_.link);
    const std::uint8_t line = monitor_->line_state(info_.number);
    if (line == PORPOISE_LINE_LOST) {
      return {.up = false, .changes = UINT64_MAX};
    }
    return {.up = changes % 2 == 0,
            .changes = changes + 2 * lapses_.load(),
            .revoked = line == PORPOISE_LINE_REVOKED};
  }

  void attach(const Doorbells& bells) override {
    const porpoise_bells fds{{descriptor_of(bells.data), descriptor_of(bells.room)}};
    const bool attached = ::ioctl(descriptor(), PORPOISE_ATTACH, &fds) == 0;
    send({attached ? Notice::Kind::attached : Notice::Kind::lost});
  }

  void send(const Notice& notice) override {
    const local::Refusal reason{notice.reason.code,
                                notice.reason.message.substr(0, kLongestReason)};
    const std::string bytes = local::pack(LineNotice{notice.kind, reason}).bytes;
    // It fails only if the peer is gone, or many are still waiting; then our closing tells it.
    std::ignore = ::write(descriptor(), bytes.data(), bytes.size());
  }

  std::optional<Notice> receive() override {
    std::array<char, PORPOISE_MAX_NOTICE> bytes{};
    const ssize_t size = ::read(descriptor(), bytes.data(), bytes.size());
    if (size < 0 && errno == EAGAIN) {
      return std::nullopt;
    }
    const os::Packet packet{{bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}};
    auto notice = local::unpack<LineNotice>(packet);
    // A peer that talks nonsense is as good as dead.
    return notice ? Notice{notice->kind, std::move(notice->reason)} : Notice{Notice::Kind::lost};
  }

  [[nodiscard]] int descriptor() const noexcept override { return line_->get(); }

  void hang_up() override {
    send({Notice::Kind::goodbye});
    line_.reset();
  }

 private:
  [[nodiscard]] os::SharedFd view() const noexcept {
    const std::lock_guard lock(view_mutex_);
    return view_;
  }

  std::optional<os::Lifeline> line_;
  const porpoise_line_info info_;
  const os::SharedFd bell_pull_;  // The view again: a ring may come after the line has closed.
  mutable std::mutex view_mutex_;
  os::SharedFd view_;
  std::shared_ptr<const Monitor> monitor_;
  std::atomic<std::uint64_t> lapses_ = 0;  // Failures that only read_back() has seen.
};

static_assert(number(Direction::push) == PORPOISE_COPY_PUSH &&
              number(Direction::pull) == PORPOISE_COPY_PULL);

}  // namespace

Result<std::shared_ptr<Connection>> open_connection(const local::ConnectionEnd& end,
                                                    std::shared_ptr<const Monitor> monitor) {
  porpoise_line_info info{};
  const os::SharedFd line = end.ticket.fds.size() == 1 ? end.ticket.fds.front() : nullptr;
  if (!line || ::ioctl(line->get(), PORPOISE_GET_LINE, &info) != 0) {
    return fail(Errc::protocol_error, "the node managers made a broken connection to node {}",
                number(end.far.node));
  }
  if (end.shared_as != 0) {
    return std::make_shared<NtbConnection>(line, info, nullptr, false, std::move(monitor));
  }
  os::Fd view(::ioctl(line->get(), PORPOISE_OPEN_VIEW));
  if (!view) {
    return fail_errno(errno, "receive memory from node {}", number(end.far.node));
  }
  auto connection = std::make_shared<NtbConnection>(
      line, info, os::share(std::move(view)), static_cast<bool>(end.inbox), std::move(monitor));
  // So that the data path takes no page fault on the monitor.
  connection->read_back();
  std::ignore = connection->link();
  return connection;
}

}  // namespace porpoise::fabric::ntb
