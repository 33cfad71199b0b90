// Of the holders of a shared segment, the one that answers the importer's hello serves its frames.
// Another takes over only once that one has retired or died: a holder that is merely stopped would
// later store old frames over newer data.
#include "sisci/fabric/eth/eth_connection.hpp"

#include "sisci/fabric/eth/tether_record.hpp"
#include "sisci/local/codec.hpp"

namespace porpoise::fabric::eth {
namespace {

constexpr Span kFirstHelloPause = std::chrono::milliseconds(20);
constexpr Span kLastHelloPause = std::chrono::seconds(4);
// An admin's disabling shows in a table, which a sleeper has to look at.
constexpr Span kLongestNap = std::chrono::milliseconds(100);
constexpr int kRecordsPerTurn = 8;

class EthConnection final : public Connection {
 public:
  EthConnection(os::SharedFd tether, const LineTerms& terms, NodeId peer, os::Region memory,
                const Commons& commons)
      : endpoint_(commons.endpoint),
        presence_(commons.presence),
        tether_(std::in_place, std::move(tether)),
        line_(terms, peer, std::move(memory), commons.tables) {
    const Endpoint::Lock lock = endpoint_->lock();
    endpoint_->engine().add(line_);
    if (!line_.is_passive()) {
      say_hello(0);
    }
  }

  EthConnection(const EthConnection&) = delete;
  EthConnection& operator=(const EthConnection&) = delete;
  ~EthConnection() override {
    const Endpoint::Lock lock = endpoint_->lock();
    if (is_live_ && has_answered_) {
      tell({.kind = TetherRecord::Kind::retired});
    }
    end_line();
  }

  [[nodiscard]] Traits traits() const noexcept override { return kEthTraits; }
  [[nodiscard]] std::size_t far_size() const noexcept override { return line_.terms().far_size; }
  [[nodiscard]] Access far_access() const noexcept override { return line_.terms().far_access; }
  [[nodiscard]] os::Memory far_memory() const override { return {}; }

  void drop_far_memory() noexcept override {
    const Endpoint::Lock lock = endpoint_->lock();
    is_released_ = true;
    endpoint_->wake_waiters();
  }

  void revoke() override {
    const Endpoint::Lock lock = endpoint_->lock();
    end_line();
  }

  void put(std::size_t offset, ConstBytes from) noexcept override {
    if (const Endpoint::Lock lock = endpoint_->lock(); is_live_) {
      line_.stream().put(offset, from);
    }
  }

  void read_back() noexcept override {}

  void ring(Bell bell) noexcept override {
    if (const Endpoint::Lock lock = endpoint_->lock(); is_live_) {
      line_.stream().ring(Line::bit_of(bell));
      endpoint_->send_soon(line_);
    }
  }

  void keep_alive(const std::shared_ptr<const void>& source) override { source_ = source; }
  void drive() noexcept override { endpoint_->poll(line_); }

  void arm(Bell bell) noexcept override {
    const Endpoint::Lock lock = endpoint_->lock();
    line_.arm(bell);
    endpoint_->hand_over();
  }

  bool transfer(Direction direction, std::size_t offset, Bytes local,
                std::uint64_t link_changes) noexcept override {
    Endpoint::Lock lock = endpoint_->lock();
    const auto is_hopeless = [&] { return is_released_ || link().changes != link_changes; };
    while (!local.empty() && !is_hopeless()) {
      const Bytes part = local.first(std::min(local.size(), Stream::kLongestOperation));
      if (attempt(lock, direction, offset, part, is_hopeless)) {
        offset += part.size();
        local = local.subspan(part.size());
      }
    }
    return local.empty();
  }

  bool await_landing(os::Clock::duration patience) noexcept override {
    Endpoint::Lock lock = endpoint_->lock();
    const auto has_landed = [&] { return !is_live_ || line_.stream().queued().size() == 0; };
    Outbound& outbound = line_.stream().outbound();
    for (std::int64_t before = -1;
         !has_landed() && link().up && before != outbound.acknowledged();) {
      before = outbound.acknowledged();
      outbound.hurry();
      endpoint_->send_now(line_);
      endpoint_->await(lock, os::Clock::now() + patience,
                       [&] { return has_landed() || !link().up; });
    }
    return has_landed();
  }

  [[nodiscard]] LinkState link() const noexcept override { return line_.link(); }

  void reconsider_link() override {
    const Endpoint::Lock lock = endpoint_->lock();
    if (!is_live_) {
      return;
    }
    line_.review(os::Clock::now());
    if (std::exchange(changes_seen_, link().changes) != link().changes && link().up) {
      line_.stream().outbound().prod();
    }
    endpoint_->send_now(line_);
    endpoint_->wake_waiters();
  }

  void attach(const Doorbells& bells) override {
    const Endpoint::Lock lock = endpoint_->lock();
    line_.attach(bells);
    tell(TetherRecord::of({Notice::Kind::attached}));
  }

  void send(const Notice& notice) override {
    const Endpoint::Lock lock = endpoint_->lock();
    tell(TetherRecord::of(notice));
  }

  std::optional<Notice> receive() override {
    // A notice that has come is not left for a later turn, which news from the manager could pass.
    for (int left = kRecordsPerTurn; left != 0; --left) {
      const std::optional<TetherRecord> record = receive_record(descriptor());
      if (!record) {
        break;
      }
      if (std::optional<Notice> notice = hear(*record)) {
        return notice;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] int descriptor() const noexcept override { return tether_->get(); }

  void hang_up() override {
    {
      const Endpoint::Lock lock = endpoint_->lock();
      tell(TetherRecord::of({Notice::Kind::goodbye}));
      end_line();
    }
    discard_records(descriptor());
    tether_.reset();
  }

 private:
  /// Returns once `local` is no longer in use. It can fail for another thread's restart alone.
  template <class IsHopeless>
  bool attempt(Endpoint::Lock& lock, Direction direction, std::size_t offset, Bytes local,
               IsHopeless is_hopeless) {
    Stream& stream = line_.stream();
    const std::uint32_t epoch = stream.epoch();
    bool landed = false;
    if (direction == Direction::push) {
      stream.put(offset, local, &landed);
    } else {
      stream.get(offset, local, &landed);
    }
    endpoint_->send_now(line_);
    const auto is_over = [&] { return landed || stream.epoch() != epoch || is_hopeless(); };
    Span pause = kFirstHelloPause;
    for (Time hello_due = os::Clock::now() + pause;
         !endpoint_->await(lock, std::min(hello_due, os::Clock::now() + kLongestNap), is_over);) {
      if (os::Clock::now() >= hello_due) {
        ask_for_another_holder();
        pause = std::min(2 * pause, kLastHelloPause);
        hello_due = os::Clock::now() + pause;
      }
    }
    if (!landed && stream.epoch() == epoch) {
      restart();
    }
    return landed;
  }

  void restart() {
    line_.stream().restart();
    if (is_live_) {
      line_.stream().outbound().prod();
      endpoint_->engine().review(line_, os::Clock::now());
      endpoint_->send_now(line_);
    }
    endpoint_->wake_waiters();
  }

  void ask_for_another_holder() {
    const bool is_unheard = far_life_ == 0 || line_.stream().outbound().unanswered() != 0 ||
                            line_.stream().queued().size() == 0;
    if (!is_live_ || !is_unheard) {
      return;
    }
    endpoint_->engine().review(line_, os::Clock::now());
    if (!is_backed_up(descriptor())) {
      say_hello(far_life_);
    }
  }

  void say_hello(std::uint64_t silent_life) {
    tell({.kind = TetherRecord::Kind::hello,
          .line = line_.marks().id,
          .port = endpoint_->engine().udp().port(),
          .takes_raw = takes_raw(),
          .silent_life = silent_life});
  }

  /// Returns what it is as a notice, if it is one.
  std::optional<Notice> hear(const TetherRecord& record) {
    const Endpoint::Lock lock = endpoint_->lock();
    if (record.kind == TetherRecord::Kind::hello) {
      hear_hello(record);
      return std::nullopt;
    }
    Notice notice = record.as_notice();
    if (notice.is_last()) {
      endpoint_->catch_up();  // The frames that were sent before it come first.
    }
    if (record.life == far_life_ && far_life_ != 0) {
      line_.stream().take(record.mark);
      endpoint_->wake_waiters();
    }
    if (record.kind == TetherRecord::Kind::retired) {
      hear_retirement(record);
      return std::nullopt;
    }
    if (notice.is_last()) {
      end_line();
    }
    return notice;
  }

  void hear_hello(const TetherRecord& hello) {
    if (!is_live_) {
      return;
    }
    if (line_.is_passive()) {
      if (hello.silent_life == 0 || !presence_->finds_other(hello.silent_life)) {
        meet(hello);
        has_answered_ = true;
        say_hello(hello.silent_life);
      }
    } else if (hello.silent_life == far_life_ && hello.life != far_life_) {
      meet(hello);
      if (std::exchange(has_met_, true)) {
        restart();
      } else if (line_.terms().access == Access::none) {
        line_.stream().outbound().prod();  // A passive end is mute until it has heard from us.
      }
    }
    endpoint_->send_now(line_);
  }

  void meet(const TetherRecord& hello) {
    far_life_ = hello.life;
    line_.meet({hello.port, hello.line}, hello.takes_raw != 0 && takes_raw(), os::Clock::now());
  }

  /// The interface may have gone, or its MTU grown, since the session made its ring.
  [[nodiscard]] bool takes_raw() const {
    const RawCarrier* const raw = endpoint_->engine().raw();
    return raw != nullptr && raw->is_bound() && raw->frame_size() >= line_.terms().frame_size;
  }

  void hear_retirement(const TetherRecord& record) {
    if (is_live_ && record.life == far_life_ && !line_.is_passive()) {
      far_life_ = 0;
      line_.lose_addressee();
      say_hello(0);
    }
  }

  void tell(TetherRecord record) {
    record.life = presence_->life();
    record.mark = line_.stream().mark();
    send_record(descriptor(), record);
  }

  void end_line() noexcept {
    if (std::exchange(is_live_, false)) {
      endpoint_->engine().remove(line_);
      endpoint_->wake_waiters();
    }
  }

  const std::shared_ptr<Endpoint> endpoint_;
  const std::shared_ptr<const Presence> presence_;
  std::optional<os::Lifeline> tether_;
  std::shared_ptr<const void> source_;

  // Under the endpoint's lock.
  Line line_;
  std::uint64_t far_life_ = 0;  // Of the session that takes our frames.
  std::uint64_t changes_seen_ = line_.link().changes;
  bool has_met_ = false;
  bool has_answered_ = false;
  bool is_live_ = true;  // The engine has the line, and the tether is open.
  bool is_released_ = false;
};

}  // namespace

Result<std::shared_ptr<Connection>> open_connection(const local::ConnectionEnd& end,
                                                    const Commons& commons) {
  const auto terms = local::unpack<LineTerms>({end.ticket.bytes});
  if (!terms || end.ticket.fds.size() != 1 || terms->frame_size < kSmallestFrame ||
      terms->frame_size > kLargestFrame ||
      (terms->access != Access::none) != static_cast<bool>(end.inbox)) {
    return fail(Errc::protocol_error, "the node managers made a broken connection to node {}",
                number(end.far.node));
  }
  os::Region memory;
  if (end.inbox) {
    memory = TRY(os::Region::map(
        end.inbox,
        {.size = end.inbox.size, .access = terms->access, .residency = commons.residency}));
  }
  return std::make_shared<EthConnection>(end.ticket.fds.front(), *terms, end.far.node,
                                         std::move(memory), commons);
}

}  // namespace porpoise::fabric::eth
