// Puts a question to the broker of any node, this one included.
#pragma once

#include "nodemgr/base/resources.hpp"
#include "nodemgr/broker/peer_messages.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::sockets {

class Exchange {
 public:
  using Answerer = std::function<std::string(NodeId from, const Question& question)>;

  Exchange(const nodemgr::Resources& node, Answerer answerer)
      : node_(node), answerer_(std::move(answerer)) {}

  /// The handler runs once, and never at once.
  template <class Asked>
  void ask(NodeId to, Asked question,
           std::function<void(Result<typename Asked::Answer>)> on_answer) const {
    using Answer = typename Asked::Answer;
    send(to, std::move(question), [on_answer = std::move(on_answer)](Result<std::string> bytes) {
      auto answer = bytes ? local::unpack<Answer>({std::move(*bytes)}) : std::nullopt;
      on_answer(answer ? Result<Answer>(std::move(*answer))
                       : fail(Errc::node_unreachable, "a broker gave no proper answer"));
    });
  }

  /// Whether more questions would only delay the node's other calls.
  [[nodiscard]] bool is_backed_up() const { return unanswered_.use_count() > kMostUnanswered; }

  /// For the node manager, which has the question from `from`.
  [[nodiscard]] Result<std::string> answer(NodeId from, const std::string& bytes) const;

 private:
  static constexpr long kMostUnanswered = 256;

  void send(NodeId to, Question question, std::function<void(Result<std::string>)> on_reply) const;

  nodemgr::Resources node_;
  Answerer answerer_;
  std::shared_ptr<const bool> unanswered_ = std::make_shared<bool>();  // Each holds a copy.
};

}  // namespace porpoise::sockets
