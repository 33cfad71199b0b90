#include "networkmgr/store/registry.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "control/dates.hpp"
#include "control/files.hpp"
#include "control/json.hpp"
#include "control/network_format.hpp"
#include "networkmgr/config/writer.hpp"
#include "networkmgr/store/assignments.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

namespace fs = std::filesystem;
using control::Secrecy;

fs::path folder_of(const fs::path& dir, std::uint32_t node) {
  return dir / "nodes" / control::role_of(static_cast<NodeId>(node));
}

/// Folders can be made again from the state, so they are not worth a wait for the disk.
Result<> write_if_changed(const fs::path& file, const std::string& contents,
                          Secrecy secrecy = Secrecy::open) {
  if (control::read_file(file, kLargestConfig).value_or("") == contents) {
    return {};
  }
  return control::replace_file(file, contents, secrecy, control::Durability::crash);
}

/// The records are in ascending order.
template <class Records>
auto* find_record(Records& records, NodeId node) {
  const auto found = std::partition_point(records.begin(), records.end(), [&](const auto& each) {
    return static_cast<NodeId>(each.node()) < node;
  });
  return found != records.end() && static_cast<NodeId>(found->node()) == node ? &*found : nullptr;
}

Result<> load_state(const fs::path& file, proto::ManagerState& state) {
  TRY(control::load_versioned(file, kStateVersion, state));
  std::uint32_t previous = 0;
  for (const proto::NodeRecord& node : state.nodes()) {
    if (!parse_node_id(std::to_string(node.node())) ||
        std::exchange(previous, node.node()) >= node.node()) {
      return fail(Errc::invalid_argument, "{} is damaged: {} cannot be the id of its next node",
                  file.native(), node.node());
    }
  }
  return {};
}

bool is_revoked(const proto::ManagerState& state, const std::string& key) {
  return std::count(state.revoked_keys().begin(), state.revoked_keys().end(), key) != 0;
}

void revoke(const std::string& key, proto::ManagerState& state) {
  if (!key.empty() && !is_revoked(state, key)) {
    state.add_revoked_keys(key);
  }
}

Result<> save_state(const fs::path& dir, const proto::ManagerState& state) {
  return control::replace_file(dir / kStateFile, control::to_json_text(state, 1));
}

}  // namespace

Result<os::Fd> lock_directory(const fs::path& dir) {
  os::Fd fd(::open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fd && ::flock(fd.get(), LOCK_EX | LOCK_NB) == 0) {
    return fd;
  }
  if (errno == EWOULDBLOCK) {
    return fail(Errc::id_in_use, "a network manager is using {}; stop that one first",
                dir.native());
  }
  return fail_errno(errno, "use {}", dir.native());
}

Result<proto::Change> Registry::create(const fs::path& dir, const std::string& text) {
  TRY(parse_config(text, kConfigFile));
  TRY(control::make_directory(dir));
  if (control::exists(dir / kConfigFile) || control::exists(dir / kStateFile)) {
    return fail(Errc::id_in_use,
                "{} holds a cluster already; add hosts with `porpoise node add`, or choose another "
                "directory with --config-dir",
                dir.native());
  }
  Registry registry(dir, TRY(lock_directory(dir)));
  return registry.commit(TRY(registry.draft(text, kConfigFile)), true);
}

Result<Registry> Registry::open(const fs::path& dir) {
  if (!control::exists(dir / kConfigFile) && !control::exists(dir / kStateFile)) {
    return fail(Errc::not_found,
                "{} holds no cluster; make one with `porpoise config init HOST...`", dir.native());
  }
  Registry registry(dir, TRY(lock_directory(dir)));
  const Result<> loaded = load_state(dir / kStateFile, registry.state_);
  if (!loaded && loaded.error().code() == Errc::invalid_argument) {
    return fail(Errc::invalid_argument, "{}; bring it back with `porpoise restore`",
                loaded.error().message());
  }
  if (!loaded && loaded.error().code() != Errc::not_found) {
    return Failure(loaded.error());
  }
  // New keys would lock out every node that has its old one.
  if (!loaded && control::exists(dir / "nodes")) {
    return fail(Errc::not_found,
                "{}; bring it back with `porpoise restore`, or remove nodes/ to give all nodes new "
                "keys",
                loaded.error().message());
  }
  auto change = registry.apply({});
  if (!change && registry.state_.generation() != 0) {
    const std::string problem = change.error().message();
    change =
        registry.commit(TRY(registry.draft(registry.state_.configuration(), kStateFile)), false);
    registry.problem_ = problem;
  }
  registry.first_change_ = TRY(std::move(change));
  return registry;
}

const proto::NodeRecord* Registry::record(NodeId node) const {
  return find_record(state_.nodes(), node);
}

proto::Assignment Registry::assignment(NodeId node) const {
  proto::Assignment assignment = assignment_for(plan_, state_, *record(node));
  shelf_.list(Shelf::Detail::brief, *assignment.mutable_packages());
  return assignment;
}

Result<NodeId> Registry::node_named(const std::string& name) const {
  const std::string host = parse_host(name).value_or("");
  for (const proto::NodeRecord& node : state_.nodes()) {
    if (node.host() == host || std::to_string(node.node()) == name) {
      return static_cast<NodeId>(node.node());
    }
  }
  return fail(Errc::no_such_node, "no node has the id or host '{}'; the nodes are {}",
              printable(name, 60), nodes_text(plan_.nodes()));
}

Result<Config> Registry::editable_config() const {
  const auto text = control::read_file(config_file(), kLargestConfig);
  if (text ? *text != state_.configuration() : text.error().code() != Errc::not_found) {
    return fail(Errc::invalid_state,
                "{} has edits that are not in force; run `porpoise config apply` first",
                config_file().native());
  }
  return parse_config(state_.configuration(), config_file());
}

Result<proto::Change> Registry::apply(const proto::ConfigText& request) {
  if (!request.has_text()) {
    const std::string text = TRY(control::read_file(config_file(), kLargestConfig));
    return commit(TRY(draft(text, config_file())), false);
  }
  Draft next = TRY(draft(request.text(), printable(request.file(), 200)));
  if (const auto own = control::read_file(config_file(), kLargestConfig);
      own && *own != state_.configuration() && *own != request.text()) {
    const fs::path aside = config_file() += ".unapplied";
    TRY(control::replace_file(aside, *own));
    next.change.add_changes(
        printable("edits that were never in force are kept in " + aside.native()));
  }
  return commit(std::move(next), true);
}

Result<proto::Change> Registry::add_node(const proto::NodeRequest& request) {
  Config config = TRY(editable_config());
  const std::string host = TRY(parse_host(request.host()));
  NodeConfig node{.host = host, .label = request.label()};
  if (!request.node().empty()) {
    node.id = TRY(parse_node_id(printable(request.node(), 20)));
  }
  for (const proto::NodeRecord& other : state_.nodes()) {
    if (other.host() == host || static_cast<NodeId>(other.node()) == node.id) {
      return fail(Errc::id_in_use,
                  "node {} is {} already; to put another host in its place, use `porpoise node "
                  "replace`",
                  other.node(), other.host());
    }
  }
  config.nodes.push_back(node);
  assign_ids(config, state_);
  return take_edit(with_node(state_.configuration(), config.nodes.back()), config.nodes.size(),
                   host);
}

Result<proto::Change> Registry::remove_node(const proto::NodeRequest& request) {
  const NodeId id = TRY(node_named(request.node()));
  const std::size_t count = TRY(editable_config()).nodes.size();
  if (count == 1) {
    return fail(Errc::invalid_state, "node {} is the last one; add another first", number(id));
  }
  return take_edit(without_node(state_.configuration(), *plan_.find(id)), count - 1, "");
}

Result<proto::Change> Registry::replace_node(const proto::NodeRequest& request) {
  const NodeId id = TRY(node_named(request.node()));
  const Config config = TRY(editable_config());
  const auto place = static_cast<std::size_t>(plan_.find(id) - plan_.config().nodes.data());
  const NodeConfig& node = config.nodes.at(place);
  const std::string host = request.host().empty() ? node.host : TRY(parse_host(request.host()));
  return take_edit(host == node.host ? state_.configuration()
                                     : with_host(state_.configuration(), node, id, host),
                   config.nodes.size(), host, id);
}

Result<proto::Change> Registry::take_edit(const std::string& text, std::size_t nodes,
                                          const std::string& host, std::optional<NodeId> replaced) {
  auto next = draft(text, "the edited cluster.toml", replaced);
  if (!next) {
    return fail(next.error().code(), "nothing was changed, because of {}", next.error().message());
  }
  const auto& listed = next->plan.config().nodes;
  if (listed.size() != nodes ||
      (!host.empty() && std::none_of(listed.begin(), listed.end(),
                                     [&](const auto& node) { return node.host == host; }))) {
    return fail(Errc::invalid_state,
                "{} does not have each node in a [[node]] of its own; edit it by hand",
                config_file().native());
  }
  return commit(std::move(*next), true);
}

Result<Registry::Draft> Registry::draft(const std::string& text, const std::string& file,
                                        std::optional<NodeId> replaced) {
  Config config = TRY(parse_config(text, file));
  if (!plan_.nodes().empty() && config.is_local() != plan_.config().is_local()) {
    return fail(Errc::invalid_argument,
                "{}: a running cluster cannot gain or lose the address in [manager]; put it back, "
                "or make a new cluster with `porpoise config init`",
                file);
  }
  if (vet_) {
    TRY(vet_(config));
  }
  assign_ids(config, state_);
  Draft next{.state = state_, .plan = Plan(std::move(config))};
  if (!next.plan.config().is_local()) {
    TRY(open_authority());
  }
  next.replaces_a_node = replaced.has_value();
  next.state.set_version(kStateVersion);
  next.state.set_configuration(text);
  next.state.clear_nodes();
  for (const NodeId node : next.plan.nodes()) {
    TRY(enrol(*next.plan.find(node), node == replaced, next));
  }
  for (const proto::NodeRecord& old : state_.nodes()) {
    if (next.plan.find(static_cast<NodeId>(old.node())) == nullptr) {
      revoke(old.key(), next.state);
      next.change.add_changes(
          fmt::format("node {} ({}) was removed{}", old.node(), old.host(),
                      old.key().empty() ? "" : ", and its certificate revoked"));
    }
  }
  if (next.change.changes().empty() && text != state_.configuration()) {
    next.change.add_changes("the configuration was changed");
  }
  return next;
}

Result<> Registry::enrol(const NodeConfig& node, bool needs_new_key, Draft& draft) {
  const NodeId id = node.id.value();
  const proto::NodeRecord* const old = record(id);
  proto::NodeRecord& entry = *draft.state.add_nodes();
  entry = old != nullptr ? *old : proto::NodeRecord();
  entry.set_node(number(id));
  entry.set_host(node.host);
  const bool has_keys = !draft.plan.config().is_local();
  if (old != nullptr && !needs_new_key &&
      (!has_keys || (!old->key().empty() && !is_revoked(state_, old->key())))) {
    if (old->host() != node.host) {
      draft.change.add_changes(
          fmt::format("node {} has moved from {} to {}", number(id), old->host(), node.host));
    }
    return {};
  }
  entry.set_joined(false);
  if (has_keys) {
    revoke(entry.key(), draft.state);
    Issued issued = TRY(authority_->issue(control::role_of(id)));
    entry.set_key(issued.key_id);
    entry.set_certificate(issued.certificate);
    entry.set_expires(TRY(control::expiry_of(issued.certificate)));
    draft.new_keys[id] = std::move(issued.key);
  }
  const std::string fate = old == nullptr  ? "was added"
                           : needs_new_key ? "was replaced by " + node.host
                                           : "was given a new key";
  draft.change.add_changes(
      fmt::format("node {} ({}) {}{}", number(id), old != nullptr ? old->host() : node.host, fate,
                  old != nullptr && has_keys ? ", and its old certificate revoked" : ""));
  proto::Bundle& bundle = *draft.change.add_bundles();
  bundle.set_node(number(id));
  bundle.set_host(node.host);
  bundle.set_directory(printable(folder_of(dir_, entry.node()).native(), PATH_MAX));
  return {};
}

// The file goes first: if we die before the state is saved, our successor applies it. But it would
// take a replacement for a move, and leave the old key valid; so there the state goes first too.
Result<proto::Change> Registry::commit(Draft draft, bool writes_config) {
  const bool has_changed = !draft.change.changes().empty();
  draft.state.set_generation(state_.generation() + (has_changed ? 1 : 0));
  const bool is_first = state_.generation() == 0;
  state_.set_version(kStateVersion);
  Result<> saved = draft.replaces_a_node ? save_state(dir_, draft.state) : Result<>();
  if (saved && writes_config) {
    saved = control::replace_file(config_file(), draft.state.configuration());
  }
  // Before the first state there must be no folders, whose presence would make it look lost.
  if (saved && is_first) {
    saved = save();
  }
  saved = saved.and_then([&] { return write_folders(draft); });
  if (saved && has_changed) {
    saved = save_state(dir_, draft.state);
  }
  if (!saved) {
    if (writes_config && !is_first) {
      std::ignore = control::replace_file(config_file(), state_.configuration());
      std::ignore = save();
    }
    return Failure(saved.error());
  }
  for (const proto::NodeRecord& old : state_.nodes()) {
    if (std::error_code ignored; draft.plan.find(static_cast<NodeId>(old.node())) == nullptr) {
      fs::remove_all(folder_of(dir_, old.node()), ignored);
    }
  }
  state_ = std::move(draft.state);
  plan_ = std::move(draft.plan);
  problem_.clear();
  return std::move(draft.change);
}

Result<> Registry::write_folders(const Draft& draft) const {
  for (const proto::NodeRecord& node : draft.state.nodes()) {
    const auto id = static_cast<NodeId>(node.node());
    const control::Identity files{folder_of(dir_, node.node()), control::role_of(id)};
    const auto key = draft.new_keys.find(id);
    // An admin may have removed a folder, so that its key is only on its node.
    if (key == draft.new_keys.end() && !node.key().empty() && !control::exists(files.key())) {
      continue;
    }
    TRY(control::make_directory(files.dir, Secrecy::secret));
    if (key != draft.new_keys.end()) {
      TRY(write_if_changed(files.key(), key->second, Secrecy::secret));
    }
    if (!node.key().empty()) {
      TRY(write_if_changed(files.certificate(), node.certificate()));
      TRY(write_if_changed(files.authority(), authority_->certificate()));
    }
    TRY(write_if_changed(files.dir / control::kSeedFile,
                         control::to_json_text(seed_for(draft.plan, node), 1)));
  }
  // One wait for all the keys, which nothing could make again.
  if (!draft.new_keys.empty() && ::syncfs(lock_.get()) != 0) {
    return fail_errno(errno, "write {} to its disk", dir_.native());
  }
  return {};
}

Result<> Registry::open_authority() {
  if (authority_) {
    return {};
  }
  if (!state_.nodes().empty() && !state_.nodes(0).key().empty() &&
      !control::exists(dir_ / control::kAuthorityFile)) {
    return fail(Errc::not_found, "{} has lost its authority; bring it back with `porpoise restore`",
                dir_.native());
  }
  Authority authority = TRY(Authority::open(dir_));
  expiries_["authority"] = TRY(control::expiry_of(authority.certificate()));
  for (const char* role : {control::kManagerRole, control::kAdminRole}) {
    const control::Identity files{dir_, role};
    if (!control::exists(files.certificate())) {
      const Issued issued = TRY(authority.issue(role));
      TRY(control::replace_file(files.key(), issued.key, Secrecy::secret));
      TRY(control::replace_file(files.certificate(), issued.certificate));
    }
    expiries_[role] =
        TRY(control::expiry_of(TRY(control::read_file(files.certificate(), control::kLargestPem))));
  }
  authority_ = std::move(authority);
  return {};
}

Result<proto::Change> Registry::renew(const std::string& name, std::int64_t deadline) {
  if (!authority_) {
    return fail(Errc::invalid_state, "a cluster on one host has no certificates");
  }
  const std::optional<NodeId> only =
      name.empty() ? std::nullopt : std::optional(TRY(node_named(name)));
  Draft next{.state = state_, .plan = plan_};
  const auto note = [&](const std::string& whose, std::int64_t expiry) {
    next.change.add_changes(fmt::format("the certificate of {} was renewed until {}", whose,
                                        control::date_text(expiry)));
  };
  for (proto::NodeRecord& node : *next.state.mutable_nodes()) {
    if (const auto id = static_cast<NodeId>(node.node());
        only.value_or(id) == id && node.expires() < deadline) {
      node.set_certificate(TRY(authority_->renew(node.certificate())));
      node.set_expires(TRY(control::expiry_of(node.certificate())));
      note(plan_.describe(id), node.expires());
    }
  }
  for (const char* role : {control::kManagerRole, control::kAdminRole}) {
    if (!only && expiries_.at(role) < deadline) {
      const fs::path file = control::Identity{dir_, role}.certificate();
      const std::string renewed =
          TRY(authority_->renew(TRY(control::read_file(file, control::kLargestPem))));
      TRY(control::replace_file(file, renewed));
      note(fmt::format("the {}", role), expiries_[role] = TRY(control::expiry_of(renewed)));
    }
  }
  return commit_records(std::move(next));
}

Result<proto::Change> Registry::lend(Loan loan, const proto::LendRequest& request) {
  const NodeId node = TRY(node_named(request.node()));
  Draft next{.state = state_, .plan = plan_};
  next.change =
      TRY(change_loan(loan, request, next.state, *find_record(*next.state.mutable_nodes(), node)));
  return commit_records(std::move(next));
}

Result<proto::Change> Registry::commit_records(Draft draft) {
  if (draft.change.changes().empty()) {
    return proto::Change();
  }
  const std::string problem = problem_;
  proto::Change change = TRY(commit(std::move(draft), false));
  problem_ = problem;
  return change;
}

void Registry::note_joined(NodeId node) {
  find_record(*state_.mutable_nodes(), node)->set_joined(true);
}

Result<> Registry::save() const { return save_state(dir_, state_); }

}  // namespace porpoise::networkmgr
