#include "networkmgr/serve/manager.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <sys/file.h>

#include "control/log.hpp"
#include "control/notify.hpp"
#include "networkmgr/serve/page.hpp"
#include "networkmgr/serve/server.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::networkmgr {
namespace {

namespace fs = std::filesystem;

/// Or a second cluster's manager would take the first one's socket.
Result<os::Fd> claim_socket(const fs::path& peers_dir) {
  os::Fd claim(::open(peers_dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!claim || ::flock(claim.get(), LOCK_EX | LOCK_NB) != 0) {
    return fail(
        Errc::id_in_use,
        "another network manager serves {}; stop it, or give this one another --runtime-dir",
        peers_dir.parent_path().native());
  }
  return claim;
}

/// Before the nodes are told of it. `present` is where we listen now.
Result<> check_can_listen(const std::string& address, const std::string& present) {
  const std::string port = address.substr(address.rfind(':'));
  std::string host = address.substr(0, address.size() - port.size());
  // gRPC takes [::] for all addresses, even on a host without IPv6.
  host = host == "[::]"          ? "0.0.0.0"
         : host.starts_with('[') ? host.substr(1, host.size() - 2)
                                 : host;
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), port.c_str() + 1, nullptr, &found) != 0) {
    return fail(Errc::invalid_argument, "cannot listen at {}: no such host is known", address);
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owned(found, &::freeaddrinfo);
  const os::Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0 ||
      (errno == EADDRINUSE && present.ends_with(port))) {
    return {};
  }
  return fail_errno(errno, "listen at {}, as [manager] asks", address);
}

class RunningManager final : public Manager {
 public:
  RunningManager(os::EventLoop& loop, Registry registry, Journal journal, fs::path peers_dir,
                 os::Fd claim)
      : loop_(loop),
        registry_(std::move(registry)),
        journal_(std::move(journal)),
        peers_dir_(std::move(peers_dir)),
        claim_(std::move(claim)),
        monitor_(loop, registry_, journal_),
        desk_(loop, registry_, journal_, monitor_, [this] { follow_config(); }) {
    registry_.vet_with([this](const Config& config) {
      const std::string& listen = config.manager.listen;
      return listen.empty() || listen == listening_at_
                 ? Result<>()
                 : check_can_listen(listen, listening_at_.value_or(""));
    });
  }

  ~RunningManager() override { desk_.set_closing(true); }

  Result<> run() override {
    TRY(open_doors());
    control::notify_ready();
    for (loop_.run(); std::exchange(must_reopen_, false); loop_.run_again()) {
      TRY(open_doors());
    }
    return {};
  }

  void reload() override {
    if (const auto applied = desk_.apply({}); !applied) {
      const std::string why = applied.error().message();
      journal_.add("note", "the configuration was not applied: " + why.substr(0, why.find('\n')),
                   "bad_configuration");
    }
  }

 private:
  void follow_config() {
    const ManagerConfig& wanted = registry_.plan().config().manager;
    if (wanted.listen != listening_at_ || wanted.page != page_at_) {
      reopen_timer_ = loop_.after({}, [this] {
        must_reopen_ = true;
        loop_.stop();
      });
    }
  }

  /// While the loop does not run. It fails only if admins would have no way in.
  Result<> open_doors() {
    auto lock = loop_.lock();
    const ManagerConfig wanted = registry_.plan().config().manager;
    std::optional<std::string> listening_at = listening_at_;
    std::string page_at = page_at_;
    lock.unlock();
    desk_.set_closing(true);
    Result<> outcome;
    if (wanted.listen != listening_at) {
      outcome = open_server(wanted.listen);
      TRY(outcome || !listening_at ? outcome : open_server(*listening_at));
      listening_at = outcome ? wanted.listen : listening_at;
    }
    if (wanted.page != page_at) {
      const Result<> opened = open_page(wanted.page);
      page_at = opened ? wanted.page : "";
      outcome = outcome ? opened : outcome;
    }
    desk_.set_closing(false);
    lock.lock();
    listening_at_ = listening_at;
    page_at_ = page_at;
    monitor_.note_frontage(page_ ? page_->url() : "", outcome ? "" : outcome.error().message());
    return {};
  }

  Result<> open_server(const std::string& listen) {
    if (const auto lock = loop_.lock()) {
      monitor_.await_returns();
    }
    server_.reset();
    server_ =
        TRY(Server::open(loop_, {peers_dir_, listen, {registry_.dir(), control::kManagerRole}},
                         monitor_.roster(), desk_));
    log_info(fmt::format("listening at {}", listen.empty() ? peers_dir_.native() : listen));
    return {};
  }

  Result<> open_page(const std::string& address) {
    page_.reset();
    if (!address.empty()) {
      page_ = TRY(Page::open(address, desk_));
      log_info(fmt::format("the status page is at {}", page_->url()));
    }
    return {};
  }

  os::EventLoop& loop_;
  Registry registry_;
  Journal journal_;
  fs::path peers_dir_;
  os::Fd claim_;
  Monitor monitor_;
  Desk desk_;
  std::optional<std::string> listening_at_;
  std::string page_at_;
  bool must_reopen_ = false;
  os::EventLoop::Watch reopen_timer_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<Page> page_;
};

}  // namespace

Result<std::unique_ptr<Manager>> Manager::start(os::EventLoop& loop, const fs::path& dir,
                                                const fs::path& runtime_dir) {
  Registry registry = TRY(Registry::open(dir));
  Journal journal = TRY(Journal::open(dir));
  TRY(local::claim_runtime_dir(runtime_dir));
  fs::path peers_dir = TRY(local::claim_peers_dir(runtime_dir));
  os::Fd claim = TRY(claim_socket(peers_dir));
  return std::make_unique<RunningManager>(loop, std::move(registry), std::move(journal),
                                          std::move(peers_dir), std::move(claim));
}

}  // namespace porpoise::networkmgr
