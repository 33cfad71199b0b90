// What the lead, which the admin runs, asks of its agent on each host. Both are one program, so
// only Record, which outlives it, has a version.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "control/process.hpp"

namespace porpoise::sia {

using control::Words;
using Json = nlohmann::json;
using Bytes = std::string;
using Files = std::map<std::string, Bytes>;

constexpr const char* kDefaultPrefix = "/opt/DIS";
constexpr unsigned kRecordVersion = 1;

#define PORPOISE_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

struct Done {};

template <class Empty>
requires std::is_empty_v<Empty>
void to_json(Json& /*json*/, const Empty& /*message*/) {}

template <class Empty>
requires std::is_empty_v<Empty>
void from_json(const Json& /*json*/, Empty& /*message*/) {}

/// An installation, and everything that it has put on its host.
struct Record {
  unsigned version = kRecordVersion;
  std::string release{};  ///< Empty until a first run has finished.
  std::string sources{};  ///< Their checksum.
  bool is_complete = false;
  bool is_system = false;  ///< It has services and files outside the prefix.
  bool is_node = false;
  bool is_frontend = false;
  bool has_modules = false;
  bool has_virtual_ntb = false;
  bool is_for_group = false;
  Words files{};    ///< Relative to the prefix.
  Words outside{};  ///< Files and links.
  Words folders{};  ///< Those that were made for it, parents first.
  Words packages{};
};
PORPOISE_FIELDS(Record, version, release, sources, is_complete, is_system, is_node, is_frontend,
                has_modules, has_virtual_ntb, is_for_group, files, outside, folders, packages)

struct Member {
  unsigned node = 0;
  std::string host{};
  std::string key{};
};
PORPOISE_FIELDS(Member, node, host, key)

/// What a host's /etc/porpoise holds.
struct Membership {
  std::string authority{};  ///< Its certificate, which tells one cluster from another.
  unsigned node = 0;        ///< Zero if it has no key.
  std::string key{};
  std::string manager{};
  bool has_cluster = false;
  std::vector<Member> members{};
};
PORPOISE_FIELDS(Membership, authority, node, key, manager, has_cluster, members)

struct Facts {
  std::string system{};    ///< For people.
  std::string platform{};  ///< Hosts of one platform can share a build.
  Words kernels{};         ///< The one that runs, and any newer one that is installed.
  Words served_kernels{};  ///< Those that have the modules of these sources.
  Words cards{};
  std::string shm_domain{};  ///< The same on hosts that share a runtime directory. May be empty.
  bool has_systemd = false;
  Words missing_to_build{};
  Words unknown_names{};
  std::string prefix{};
  std::string obstacle{};  ///< Why nothing may be installed there.
  bool is_system = false;  ///< As asked, unless the prefix has an installation of files only.
  bool has_record = false;
  bool is_current = false;  ///< Whole, and from these sources.
  Record installed{};
  Membership membership{};
};
PORPOISE_FIELDS(Facts, system, platform, kernels, served_kernels, cards, shm_domain, has_systemd,
                missing_to_build, unknown_names, prefix, obstacle, is_system, has_record,
                is_current, installed, membership)

/// Comes first. It changes nothing.
struct Survey {
  using Reply = Facts;
  static constexpr const char* kName = "survey";
  std::string sources{};
  std::string prefix{};  ///< Empty for the one in use, or else the default.
  bool is_system = true;
  Words names{};  ///< To look up.
};
PORPOISE_FIELDS(Survey, sources, prefix, is_system, names)

/// User space for one platform.
struct Bundle {
  Bytes archive{};
  std::uint64_t unpacked_bytes = 0;
  Words packages{};  ///< That hold the libraries it needs.
};
PORPOISE_FIELDS(Bundle, archive, unpacked_bytes, packages)

struct Build {
  using Reply = Bundle;
  static constexpr const char* kName = "build";
  Bytes sources{};
  Words cmake_options{};
};
PORPOISE_FIELDS(Build, sources, cmake_options)

struct BuildPackages {
  using Reply = Files;
  static constexpr const char* kName = "build packages";
  Build build{};
};
PORPOISE_FIELDS(BuildPackages, build)

/// A DKMS tarball, with the sources and the modules for one kernel.
struct ModuleBundle {
  std::string kernel{};
  Bytes archive{};
  Bytes certificate{};  ///< Of the key that signed them, if any did.
};
PORPOISE_FIELDS(ModuleBundle, kernel, archive, certificate)

struct BuildModules {
  using Reply = ModuleBundle;
  static constexpr const char* kName = "build modules";
  Bytes sources{};
  std::string kernel{};
};
PORPOISE_FIELDS(BuildModules, sources, kernel)

/// Unpacks a bundle beside the installation, and sees that it runs.
struct Stage {
  using Reply = Done;
  static constexpr const char* kName = "stage";
  Bundle bundle{};
};
PORPOISE_FIELDS(Stage, bundle)

/// Puts what is staged in place, and starts it. Without a Commit, the agent undoes it as it ends.
struct Activate {
  using Reply = Done;
  static constexpr const char* kName = "activate";
  bool as_node = false;  ///< A host keeps the roles that it has.
  bool as_frontend = false;
  Words new_cluster{};  ///< The arguments of `porpoise config init`, if it is to run.
  Files node_files{};
  std::vector<ModuleBundle> modules{};
  bool with_virtual_ntb = false;
  std::string access{};  ///< "all", "group", or empty for as before.
};
PORPOISE_FIELDS(Activate, as_node, as_frontend, new_cluster, node_files, modules, with_virtual_ntb,
                access)

struct Commit {
  using Reply = Record;
  static constexpr const char* kName = "commit";
};

struct Enrolment {
  unsigned node = 0;
  Files files{};  ///< None if the key that it holds is good.
};
PORPOISE_FIELDS(Enrolment, node, files)

/// For the frontend: makes a host a member, if need be.
struct Enrol {
  using Reply = Enrolment;
  static constexpr const char* kName = "enrol";
  std::string host{};
  std::string held_key{};
};
PORPOISE_FIELDS(Enrol, host, held_key)

/// For the frontend, once a node has its key.
struct ForgetKey {
  using Reply = Done;
  static constexpr const char* kName = "forget key";
  unsigned node = 0;
};
PORPOISE_FIELDS(ForgetKey, node)

struct Verdict {
  bool passed = false;
  std::string output{};
  std::string errors{};
};
PORPOISE_FIELDS(Verdict, passed, output, errors)

/// Runs the installed `porpoise`.
struct Command {
  using Reply = Verdict;
  static constexpr const char* kName = "command";
  Words arguments{};
};
PORPOISE_FIELDS(Command, arguments)

/// The all-pairs test on a private cluster, for a host that is in none.
struct TestAlone {
  using Reply = Verdict;
  static constexpr const char* kName = "test alone";
};

struct Uninstall {
  using Reply = Done;
  static constexpr const char* kName = "uninstall";
  bool purges = false;
};
PORPOISE_FIELDS(Uninstall, purges)

/// The member that `host` names, whatever its port.
inline const Member* find_member(const Membership& cluster, const std::string& host) {
  for (const Member& member : cluster.members) {
    if (member.host == host || member.host.starts_with(host + ":")) {
      return &member;
    }
  }
  return nullptr;
}

}  // namespace porpoise::sia
