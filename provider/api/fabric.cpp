#include "provider/api/fabric.hpp"

#include "provider/api/completion_queue.hpp"
#include "provider/api/counter.hpp"
#include "provider/api/event_queue.hpp"

namespace porpoise::provider {
namespace {

int try_wait_on(fid* object) {
  if (auto* const queue = CompletionQueue::if_ours(object)) {
    return queue->try_wait();
  }
  if (auto* const counter = Counter::if_ours(object)) {
    return counter->try_wait();
  }
  return refuse(FI_EINVAL, "fi_trywait() takes this provider's completion queues and counters");
}

int try_wait(fid_fabric* /*fabric*/, fid** objects, int count) noexcept {
  int outcome = 0;
  for (int index = 0; index < count && outcome == 0; ++index) {
    outcome = guarded([&] { return try_wait_on(objects[index]); });
  }
  return outcome;
}

constinit fi_ops_fabric fabric_table = table_of<fi_ops_fabric>([](fi_ops_fabric& ops) {
  ops.domain = Domain::open;
  ops.eq_open = EventQueue::open;
  ops.trywait = try_wait;
  leave_out(ops.passive_ep, ops.wait_open);
});

}  // namespace

Fabric::Fabric(void* context) noexcept : Object(context) { ops = &fabric_table; }

int Fabric::open(fi_fabric_attr* /*attributes*/, fid_fabric** fabric, void* context) noexcept {
  return guarded([&] {
    *fabric = std::make_unique<Fabric>(context).release();
    return 0;
  });
}

}  // namespace porpoise::provider
