#include "provider/engine/link.hpp"

namespace porpoise::provider {

void Link::open(Channel channel) {
  channel_ = std::move(channel);
  credit_ = kWindow;
}

bool Link::pump(Depth depth) {
  const bool took = drain(depth);
  return flush() || took;
}

std::optional<Channel> Link::give_up(const Fault& fault) {
  fault_ = fault;
  credit_ = 0;
  waits_for_room_ = false;
  Ledger& ledger = commons_.ledger;
  while (!debts_.empty()) {
    Debt& debt = debts_.pop();
    if (debt.send != nullptr) {
      ledger.fail(*debt.send, fault);
    }
    commons_.debts.give_back(debt);
  }
  for (Operation* send : std::exchange(offers_, {})) {
    if (send != nullptr) {
      ledger.fail(*send, fault);
    }
  }
  for (Fifo<Operation>* queue :
       {&awaited_, &errands_, &requests_, &source_.posted[false], &source_.posted[true]}) {
    while (!queue->empty()) {
      ledger.fail(queue->pop(), fault);
    }
  }
  return std::exchange(channel_, std::nullopt);
}

}  // namespace porpoise::provider
