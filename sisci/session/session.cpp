#include <porpoise/session.hpp>

#include "sisci/local/other_hosts.hpp"
#include "sisci/os/release.hpp"
#include "sisci/session/handles.hpp"
#include "sisci/session/node_names.hpp"
#include "sisci/session/session_core.hpp"

namespace porpoise {

using detail::Handles;

Result<std::shared_ptr<detail::SessionCore>> detail::share(const Session& session) {
  return TRY(Handles::require(session))->shared_from_this();
}

Result<Session> Session::open(const SessionOptions& options) {
  return Handles::own<Session>(TRY(detail::SessionCore::open(options)));
}

NodeId Session::node() const {
  return Handles::with(*this, [](auto& session) { return session.settings().node; });
}

std::vector<NodeId> Session::nodes() const {
  return Handles::with(*this, [](auto& session) { return session.nodes(); });
}

std::vector<AdapterInfo> Session::adapters() const {
  return Handles::with(*this, [](auto& session) { return session.adapters(); });
}

Result<LinkInfo> Session::link(AdapterNo adapter) const {
  const local::Status status = TRY(TRY(Handles::require(*this))->manager().ask(local::GetStatus{}));
  TRY(local::check_adapter(status.node, adapter, status.adapters.size()));
  const local::AdapterStatus& found = status.adapters[static_cast<std::size_t>(adapter)];
  return LinkInfo{.up = found.link_up,
                  .enabled = found.enabled,
                  .unchanged_for = std::chrono::seconds(found.seconds_unchanged),
                  .device = found.device};
}

Result<NodeId> Session::find_node(const std::string& name) const {
  auto& manager = TRY(Handles::require(*this))->manager();
  const std::vector<local::OtherHost> hosts = TRY(local::list_other_hosts(manager));
  return detail::node_named(name, TRY(manager.ask(local::GetStatus{})), hosts);
}

Result<> Session::probe(NodeId node, AdapterNo adapter) const {
  TRY(TRY(Handles::require(*this))->manager().ask(local::Probe{{node, adapter}}));
  return {};
}

Events Session::events() const {
  return events_of(Handles::with(*this, [](auto& session) { return session.events(); }));
}

void Session::announce_exit() const {
  Handles::with(*this, [](auto& session) { session.announce_exit(); });
}

const char* version() noexcept { return this_release(); }

}  // namespace porpoise
