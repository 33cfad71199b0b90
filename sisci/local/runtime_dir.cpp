#include "sisci/local/runtime_dir.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <thread>

#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::local {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSystemRuntimeDir = "/run/porpoise";
constexpr std::string_view kNodePrefix = "node-";

std::string_view variable(const char* name) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

bool is_ours(const fs::path& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

std::optional<NodeId> node_of(const fs::path& file) {
  const std::string stem = file.stem();
  if (!stem.starts_with(kNodePrefix)) {
    return std::nullopt;
  }
  const auto node = parse_node_id(stem.substr(kNodePrefix.size()));
  return node ? std::optional(*node) : std::nullopt;
}

bool is_cluster_file(const fs::path& file) {
  const std::string kind = file.extension();
  if (node_of(file)) {
    return kind == ".sock" || kind == ".lock" || kind == ".log" || kind == ".grpc" ||
           kind == ".ssocks" || kind == ".ledger" || kind.starts_with(".shm") ||
           kind.starts_with(".eth") || kind.starts_with(".accel") ||
           kind == os::SocketDirectory::kDraftExtension;
  }
  return file.filename() == kShapeFile ||
         (file.parent_path().filename() == kPeersDir && (kind == ".links" || kind == ".beats"));
}

Failure no_cluster(const fs::path& dir) {
  return fail(Errc::no_node_manager,
              "no node manager runs in {}; start a cluster with `porpoise local up`, or set {} to "
              "the directory of one that runs",
              dir.native(), kRuntimeDirVariable);
}

}  // namespace

fs::path own_runtime_dir() {
  if (const auto chosen = variable(kRuntimeDirVariable); !chosen.empty()) {
    return chosen;
  }
  if (::geteuid() == 0) {
    return kSystemRuntimeDir;
  }
  // After su, the variable can still name another user's directory.
  if (const fs::path session = variable("XDG_RUNTIME_DIR"); is_ours(session)) {
    return session / "porpoise";
  }
  return fmt::format("/tmp/porpoise-{}", ::geteuid());
}

fs::path find_runtime_dir() {
  fs::path own = own_runtime_dir();
  const bool chosen = !variable(kRuntimeDirVariable).empty();
  return chosen || (is_ours(own) && list_nodes(own)) ? own : kSystemRuntimeDir;
}

Result<> claim_runtime_dir(const fs::path& dir) {
  std::error_code error;
  if (fs::create_directories(dir, error)) {
    ::chmod(dir.c_str(), 0755);
  }
  if (error) {
    return fail(Errc::system, "cannot create the runtime directory {}: {}; set {} to another",
                dir.native(), error.message(), kRuntimeDirVariable);
  }
  if (::geteuid() != 0 && !(is_ours(dir) && is_ours(dir / "."))) {
    return fail(Errc::permission_denied,
                "the runtime directory {} belongs to another user; set {} to one of your own",
                dir.native(), kRuntimeDirVariable);
  }
  return {};
}

Result<fs::path> claim_peers_dir(const fs::path& runtime_dir) {
  fs::path dir = runtime_dir / kPeersDir;
  struct stat status {};
  if ((::mkdir(dir.c_str(), 0700) != 0 && errno != EEXIST) || ::lstat(dir.c_str(), &status) != 0) {
    return fail_errno(errno, "create {}", dir.native());
  }
  // Whoever can enter it is believed when it says which user is calling.
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & 0077) != 0) {
    return fail(Errc::permission_denied,
                "{} must be a directory that only this user can enter; all managers of a cluster "
                "run as one user",
                dir.native());
  }
  return dir;
}

Result<os::Fd> claim_node(const fs::path& dir, NodeId node) {
  const fs::path file = dir / node_file(node, "lock");
  os::Fd fd(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (fd && ::flock(fd.get(), LOCK_EX | LOCK_NB) == 0) {
    return fd;
  }
  if (errno == EWOULDBLOCK) {
    return fail(Errc::id_in_use, "node {} has a manager in {} already; stop that one first",
                number(node), dir.native());
  }
  return fail_errno(errno, "lock {}", file.native());
}

void remove_cluster_files(const fs::path& dir) {
  std::error_code ignored;
  for (const fs::path& place : {dir / kPeersDir, dir}) {
    for (fs::directory_iterator entry(place, ignored), end; entry != end;
         entry.increment(ignored)) {
      if (is_cluster_file(entry->path())) {
        fs::remove_all(entry->path(), ignored);
      }
    }
  }
  fs::remove_all(dir / kPeersDir / kLocalManagerDir, ignored);
  ::rmdir((dir / kPeersDir).c_str());
}

std::string node_file(NodeId node, std::string_view extension) {
  return fmt::format("{}{}.{}", kNodePrefix, number(node), extension);
}

Result<std::vector<NodeId>> list_nodes(const fs::path& dir) {
  std::vector<NodeId> nodes;
  std::error_code error;
  for (fs::directory_iterator entry(dir, error), end; entry != end; entry.increment(error)) {
    if (const auto node = node_of(entry->path()); node && entry->path().extension() == ".sock") {
      nodes.push_back(*node);
    }
  }
  if (error == std::errc::permission_denied && dir == kSystemRuntimeDir) {
    return fail(Errc::permission_denied,
                "this user may not enter {}; ask the admin to add it to the group porpoise",
                dir.native());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return fail_errno(error.value(), "read the runtime directory {}", dir.native());
  }
  if (nodes.empty()) {
    return no_cluster(dir);
  }
  std::sort(nodes.begin(), nodes.end());
  return nodes;
}

Result<NodeId> choose_node(const fs::path& dir, std::optional<NodeId> wanted) {
  if (wanted) {
    return *wanted;
  }
  if (const auto text = variable(kNodeVariable); !text.empty()) {
    const auto node = parse_node_id(text);
    return node ? node : fail(node.error().code(), "{}: {}", kNodeVariable, node.error().message());
  }
  return TRY(list_nodes(dir)).front();
}

Result<os::Fd> connect_to_manager(const fs::path& dir, NodeId node,
                                  std::chrono::milliseconds patience) {
  const auto directory = os::SocketDirectory::open(dir);
  if (!directory) {
    TRY(list_nodes(dir));
    return Failure(directory.error());
  }
  auto socket = directory->connect(node_file(node, "sock"));
  for (const auto deadline = std::chrono::steady_clock::now() + patience;
       !socket && socket.error() == EAGAIN && std::chrono::steady_clock::now() < deadline;
       socket = directory->connect(node_file(node, "sock"))) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  if (socket) {
    return std::move(*socket);
  }
  switch (socket.error()) {
    case ECONNREFUSED:
      return Failure(manager_gone(node));
    case EAGAIN:
      return Failure(manager_silent(node));
    case ENOENT:
      return fail(Errc::no_such_node, "there is no node {} in {}; use one of {}", number(node),
                  dir.native(), nodes_text(TRY(list_nodes(dir))));
    default:
      return fail_errno(socket.error(), "reach node {} in {}", number(node), dir.native());
  }
}

Error manager_gone(NodeId node) {
  return {
      Errc::no_node_manager,
      fmt::format("the node manager of node {} is not running; start it with `porpoise local up`, "
                  "or on ntb with `dis_nodemgr`",
                  number(node))};
}

Error manager_silent(NodeId node) {
  return {Errc::no_node_manager,
          fmt::format("the node manager of node {} does not answer; see whether it is stopped or "
                      "overloaded with `porpoise status`",
                      number(node))};
}

}  // namespace porpoise::local
