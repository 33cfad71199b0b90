#include "sisci/channel/wait_set_core.hpp"
#include "sisci/session/handles.hpp"

namespace porpoise {

using detail::Handles;

Result<WaitSet> WaitSet::create(const Session& session) {
  const os::SpinPolicy spin = TRY(Handles::require(session))->settings().spin;
  return Handles::own<WaitSet>(TRY(detail::WaitSetCore::create(spin)));
}

Result<> WaitSet::add(Key key, const Channel& channel, Ready what) {
  const auto member = TRY(Handles::require(channel))->shared_from_this();
  return Handles::with(*this,
                       [&](auto& set) { return set.add(key, member, detail::bell_for(what)); });
}

Result<> WaitSet::add(Key key, int descriptor) {
  return Handles::with(*this, [&](auto& set) { return set.add(key, descriptor); });
}

Result<> WaitSet::remove(Key key) {
  return Handles::with(*this, [&](auto& set) { return set.remove(key); });
}

Result<std::size_t> WaitSet::wait(std::span<Key> ready, Timeout timeout) {
  return Handles::with(*this, [&](auto& set) { return set.wait(ready, timeout); });
}

void WaitSet::wake() const {
  Handles::with(*this, [](auto& set) { set.wake(); });
}

bool WaitSet::arm() {
  return Handles::with(*this, [](auto& set) { return set.arm_for_poll(); });
}

int WaitSet::descriptor() const {
  const auto* set = Handles::get(*this);
  return set != nullptr ? set->descriptor() : -1;
}

}  // namespace porpoise
