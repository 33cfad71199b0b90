// The protocol with one peer. link_send.cpp writes its records, and link_receive.cpp reads them.
#pragma once

#include <porpoise/channel.hpp>

#include "provider/engine/flow_control.hpp"
#include "provider/engine/ledger.hpp"
#include "provider/engine/matcher.hpp"
#include "provider/engine/regions.hpp"
#include "sisci/copy/store_choice.hpp"

namespace porpoise::provider {

/// What this end still has to answer.
struct Debt {
  Debt* next = nullptr;
  Operation* send = nullptr;  ///< For a pull.
  std::optional<Extent> read{};
  std::size_t moved = 0;
  Refusal refusal = Refusal::none;
};

/// What the links of an endpoint share.
struct Commons {
  Ledger ledger;
  Budget budget;
  const Regions& regions;
  std::uint64_t remote_access;  ///< Which of FI_REMOTE_READ and FI_REMOTE_WRITE it allows.
  Matcher matcher{};
  Pool<Arrival> arrivals{};
  Pool<Debt> debts{};
};

/// How much one pass takes in.
enum class Depth : std::uint8_t {
  quick,     ///< It stops once no receive is left for the next message, which may yet get one.
  thorough,  ///< A ring's worth.
};

/// No call blocks. It takes operations before it has a channel, and outlives that.
class Link {
 public:
  Link(Commons& commons, Source& source) noexcept
      : commons_(commons), source_(source), window_(commons.budget) {}

  void open(Channel channel);

  /// Sends a whole message now, if nothing is ahead of it and it can go eagerly.
  bool try_send(const Order& order, Buffers buffers);
  /// Starts an operation that takes one record, if it can go now.
  bool try_start(Operation& operation);
  void enqueue(Operation& operation);

  /// Completes or starts `receive` with a message that came on this link, and frees that.
  void redeem(Arrival& arrival, Operation& receive);

  /// Reads and writes a bounded number of records. Returns whether there were any.
  bool pump(Depth depth);

  /// Why the link must be given up, once pump() has found that it must.
  [[nodiscard]] const std::optional<Error>& breakage() const noexcept { return breakage_; }
  /// Fails all that is outstanding, and hands over the channel if there is one.
  std::optional<Channel> give_up(const Fault& fault);
  /// Set from then on.
  [[nodiscard]] const std::optional<Fault>& fault() const noexcept { return fault_; }

  /// Set when a receive fails at once, for whoever must have that read before failing a call.
  bool has_unread_failure = false;

  [[nodiscard]] bool waits_for_room() const noexcept { return waits_for_room_; }
  [[nodiscard]] const Channel& channel() const noexcept { return *channel_; }
  [[nodiscard]] Source& source() const noexcept { return source_; }

 private:
  /// The peer's write that is under way.
  struct Inflow {
    Header header;
    std::size_t moved = 0;
    Refusal refusal = Refusal::none;
  };

  enum class Sent : std::uint8_t { nothing, part, all };
  enum class Taken : std::uint8_t { well, ahead_of_program, nonsense };

  // ---- link_send.cpp

  bool put(Header header, Buffers from = {}, std::size_t offset = 0, std::size_t size = 0);
  bool put_long(Header header, Buffers from, std::size_t offset, std::size_t size);
  bool put_message(const Order& order, Buffers buffers);
  void note_refusal(const Error& error);

  bool flush();
  bool flush_queues();
  bool send_credit();
  bool send_errand();
  bool send_request();
  bool send_answer();

  Sent advance(Operation& request);
  Sent send_offer(Operation& send);
  Sent send_write(Operation& write);
  void after_sending(Operation& request);
  void finish_offer(Operation& send);
  void await(Operation& operation, std::size_t bytes);
  Sent pay(Debt& debt);
  Sent put_answer(Debt& debt, Buffers from, std::size_t size);

  // ---- link_receive.cpp

  bool drain(Depth depth);
  Taken take(const Record& record);
  Taken take_message(const Record& record);
  void keep(const Record& record, const Envelope& envelope);
  void fill(Operation& receive, const Envelope& envelope, ConstBytes bytes);
  void pull(Operation& receive, const Envelope& envelope, std::uint64_t offer);
  bool take_rare(const Record& record);
  [[nodiscard]] Operation* offer_at(std::uint64_t number) const noexcept;
  bool take_pull(const Header& header);
  bool take_receipt(const Header& header);
  bool take_write(ConstBytes bytes);
  bool take_answer(const Record& record);
  bool take_credit(const Header& header);
  bool owe(const Debt& debt);

  Commons& commons_;
  Source& source_;
  std::optional<Channel> channel_;
  std::size_t credit_ = 0;  // None without a channel, so nothing goes then.
  std::size_t eager_size_ = kEagerSize;
  Window window_;
  bool waits_for_room_ = false;
  copier::StoreChoice store_choice_{4 * kLargestRecord};  // The channel's ring.

  Fifo<Operation> requests_;  // Sends, reads and writes, in the program's order.
  Fifo<Operation> errands_;   // Pulls and receipts, which must not wait behind those.
  Fifo<Operation> awaited_;   // In the order of their answers.
  Fifo<Debt> debts_;
  std::vector<Operation*> offers_;  // By number; null while free, or a debt.
  std::vector<std::size_t> free_offers_;
  std::optional<Inflow> inflow_;

  std::optional<Error> send_failure_;  // It counts once all that the peer sent has been read.
  std::optional<Error> breakage_;
  std::optional<Fault> fault_;
};

}  // namespace porpoise::provider
