#include "nodemgr/node.hpp"

#include <sys/stat.h>

#include "nodemgr/log.hpp"
#include "nodemgr/shm_adapter.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {
namespace {

Result<std::filesystem::path> make_peers_dir(const std::filesystem::path& runtime_dir) {
  std::filesystem::path dir = runtime_dir / local::kPeersDir;
  struct stat status {};
  if ((::mkdir(dir.c_str(), 0700) != 0 && errno != EEXIST) || ::lstat(dir.c_str(), &status) != 0) {
    return fail_errno(errno, "create {}", dir.native());
  }
  // Whoever can enter it is believed when it says which user is calling.
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & 0077) != 0) {
    return fail(Errc::permission_denied,
                "{} must be a directory that only this user can enter; all node managers of a "
                "cluster run as one user",
                dir.native());
  }
  return dir;
}

}  // namespace

Result<std::unique_ptr<Node>> Node::start(os::EventLoop& loop, const Settings& settings) {
  TRY(local::claim_runtime_dir(settings.runtime_dir));
  os::Fd claim = TRY(local::claim_node(settings.runtime_dir, settings.node));
  auto node = std::make_unique<Node>(loop, settings, std::move(claim));
  TRY(node->open());
  return node;
}

Node::Node(os::EventLoop& loop, Settings settings, os::Fd claim)
    : loop_(loop),
      settings_(std::move(settings)),
      claim_(std::move(claim)),
      accounts_(settings_.node, settings_.limits),
      directory_(settings_.node, accounts_) {}

// First, since its thread runs handlers that use the rest.
Node::~Node() { peers_.reset(); }

Result<> Node::open() {
  const auto lock = loop_.lock();
  const std::filesystem::path peers_dir = TRY(make_peers_dir(settings_.runtime_dir));
  pool_ = TRY(MemoryPool::create(loop_, accounts_));
  groups_ = std::make_unique<Groups>(loop_, accounts_, directory_, *pool_);
  for (unsigned index = 0; index < settings_.fabrics; ++index) {
    adapters_.push_back(
        TRY(open_shm_adapter(loop_, peers_dir, settings_.node, static_cast<AdapterNo>(index))));
  }
  const NodeParts parts{settings_,  loop_,    accounts_, *pool_,
                        directory_, *groups_, adapters_, peers_};
  switchboard_ = std::make_unique<Switchboard>(parts);
  programs_ = std::make_unique<Programs>(parts, *switchboard_);
  peers_ = TRY(Peers::open(loop_, peers_dir, settings_.node, peer_handlers()));

  // The socket is left behind on purpose: it tells programs, and our successor, that we were here.
  const std::string socket = local::node_file(settings_.node, "sock");
  std::error_code ignored;
  const bool restarted = std::filesystem::exists(settings_.runtime_dir / socket, ignored);
  const auto directory = TRY(os::SocketDirectory::open(settings_.runtime_dir));
  return programs_->listen(TRY(directory.listen(socket, 0666)), restarted);
}

Peers::Handlers Node::peer_handlers() {
  return {.on_call = [this](const Call& call) { return switchboard_->answer(call); },
          .on_probe = [this](local::Far from) -> Result<> {
            TRY(switchboard_->route_to(from));
            return {};
          },
          .on_news =
              [this](NodeId node, bool running) {
                if (!running) {
                  log_warning(fmt::format("the manager of node {} is gone", number(node)));
                }
                programs_->pass_on({node, running});
              },
          .is_followed = [this](NodeId node) { return programs_->any_follows(node); }};
}

}  // namespace porpoise::nodemgr
