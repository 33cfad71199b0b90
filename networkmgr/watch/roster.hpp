// The nodes' calls: who is let in, what they are sent, and what they have said.
#pragma once

#include "networkmgr/store/journal.hpp"
#include "networkmgr/store/registry.hpp"
#include "networkmgr/watch/history.hpp"
#include "sisci/os/event_loop.hpp"

namespace porpoise::networkmgr {

/// A node manager's call.
class Line {
 public:
  Line() = default;
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  virtual ~Line() = default;

  [[nodiscard]] virtual const control::Caller& caller() const = 0;
  virtual void send(proto::ToNode order) = 0;
  /// The roster hears no more of it.
  virtual void refuse(const std::string& why) = 0;
};

/// Use it under the loop's lock.
class Roster {
 public:
  using OnOutcome = std::function<void(Result<proto::Outcome>)>;

  /// `on_news` is told after how long a new look is due.
  Roster(os::EventLoop& loop, Registry& registry, Journal& journal,
         std::function<void(os::Clock::duration)> on_news);

  void on_message(Line& line, proto::FromNode message);
  void on_closed(Line& line);

  /// After each change of the registry.
  void follow_registry();

  /// `on_done` runs once all have answered, or have had their time.
  void poll_all(bool count_traffic, std::function<void()> on_done);

  /// `on_outcome` runs once, maybe at once.
  void order(NodeId node, proto::ToNode order, os::Clock::duration patience, OnOutcome on_outcome);

  /// Says that a caller was turned away, unless the same has just been said.
  void note_refusal(const control::Caller& caller, const std::string& why);

  [[nodiscard]] Sightings sightings() const;
  /// Takes note of how the nodes were judged.
  void learn_from(const proto::ClusterStatus& status);
  /// The manager itself has stood still.
  void forgive_all();
  /// Ends all calls, and forgets what they have said.
  void start_over();

 private:
  /// A complaint that stands for as long as it is repeated.
  struct Complaint {
    std::string text{};
    os::Deadline until{};
  };

  struct Member {
    History history{};
    std::string key{};
    Line* line = nullptr;
    std::uint64_t life = 0;
    Complaint incompatibility{};
    Complaint rivalry{};
    std::pair<std::uint64_t, os::Deadline> rival{};  ///< Its life, and when it first called.
  };

  struct Request {
    NodeId node;
    OnOutcome on_outcome;
    os::EventLoop::Watch timer;
  };

  Result<> admit(Line& line, const proto::Hello& hello);
  Result<> settle_rivalry(NodeId node, const Line& line, std::uint64_t life);
  void hear(NodeId node, proto::FromNode message);
  void dismiss(NodeId node, const std::string& why);
  void part(NodeId node);
  void assign(NodeId node);
  void poll(NodeId node);
  void conclude(std::uint64_t serial, Result<proto::Outcome> outcome);

  os::EventLoop& loop_;
  Registry& registry_;
  Journal& journal_;
  std::function<void(os::Clock::duration)> on_news_;
  Patience patience_{};
  std::map<NodeId, Member> members_;
  std::map<const Line*, NodeId> nodes_by_line_;
  std::map<std::uint64_t, Request> requests_;
  std::uint64_t last_serial_ = 0;
  std::map<std::string, os::Deadline> refusals_noted_;
  os::EventLoop::Watch save_timer_;
};

}  // namespace porpoise::networkmgr
