#include "sia/setup/agent/cluster_files.hpp"

#include "control/files.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::sia {
namespace {

Json read_config_json(const char* name) {
  Json json = Json::parse(contents_of(control::config_dir() / name), nullptr, false);
  return json.is_object() ? json : Json::object();
}

fs::path node_folder(unsigned node) {
  return control::config_dir() / "nodes" / fmt::format("node-{}", node);
}

void remove_additions_on_undo(Undo& undo) {
  const fs::path dir = control::config_dir();
  undo.add_infallible([dir, before = names_in(dir), was_there = is_there(dir)] {
    for (const std::string& name : names_in(dir)) {
      if (!has(before, name)) {
        fs::remove_all(dir / name);
      }
    }
    if (!was_there) {
      fs::remove(dir);
    }
  });
}

Result<Member> change_member(const fs::path& porpoise, const char* verb, const std::string& which,
                             const std::string& host) {
  TRY(perform(fmt::format("{} the node {}", verb, host),
              {.words = {porpoise, "node", verb, which}}));
  const Membership cluster = read_membership();
  if (const Member* const member = find_member(cluster, host)) {
    return *member;
  }
  return fail(Errc::not_found, "the network manager has not listed {}; see `porpoise events`",
              host);
}

}  // namespace

Membership read_membership() {
  const Json seed = read_config_json("node.json");
  return {.authority = contents_of(control::config_dir() / "ca.pem"),
          .node = seed.value("node", 0U),
          .key = seed.value("key", ""),
          .manager = seed.value("manager", ""),
          .has_cluster = is_there(control::config_dir() / "state.json") ||
                         is_there(control::config_dir() / "cluster.toml"),
          .members = read_config_json("state.json").value("nodes", std::vector<Member>())};
}

Result<> create_cluster(const fs::path& porpoise, const Words& arguments, Undo& undo) {
  tell_progress("writing the cluster's configuration");
  remove_additions_on_undo(undo);
  Words words{porpoise, "config", "init"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  TRY(perform("write the configuration", {.words = words}));
  return {};
}

Result<> put_node_files(const Files& files, Undo& undo) {
  remove_additions_on_undo(undo);
  TRY(control::make_directory(control::config_dir()));
  // node.json sorts last of them, so a host that has it has its key too.
  for (const auto& [name, contents] : files) {
    const fs::path file = control::config_dir() / fs::path(name).filename();
    const auto put = [file](const Bytes& bytes) {
      const bool is_key = file.extension() == ".key";
      return control::replace_file(file, bytes,
                                   is_key ? control::Secrecy::secret : control::Secrecy::open);
    };
    if (is_there(file)) {
      undo.add([put, old = contents_of(file)] { return put(old); });
    }
    TRY(put(contents));
  }
  return {};
}

Result<Enrolment> enrol(const fs::path& porpoise, const Enrol& request) {
  const Membership cluster = read_membership();
  const Member* const known = find_member(cluster, request.host);
  Member member =
      known != nullptr ? *known : TRY(change_member(porpoise, "add", request.host, request.host));
  Enrolment enrolment{member.node};
  if (member.key == request.held_key) {
    return enrolment;
  }
  const fs::path folder = node_folder(member.node);
  if (!is_there(folder / fmt::format("node-{}.key", member.node))) {
    tell_progress(fmt::format("{} has lost its key: making another", request.host));
    TRY(change_member(porpoise, "replace", std::to_string(member.node), request.host));
  }
  for (const std::string& name : names_in(folder)) {
    enrolment.files[name] = contents_of(folder / name);
  }
  return enrolment;
}

void forget_key(unsigned node) { fs::remove_all(node_folder(node)); }

}  // namespace porpoise::sia
