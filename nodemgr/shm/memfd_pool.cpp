#include "nodemgr/shm/memfd_pool.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <fstream>
#include <set>

#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr {
namespace {

// Nobody can shrink it under another's mapping, which would be a SIGBUS.
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

// So that the holder of a read-only descriptor cannot reopen it for writing through /proc.
constexpr mode_t kMode = 0400;

/// The file's status, if it is a block that a node manager of this user made.
std::optional<struct stat> status_of_block(const os::Memory& memory) {
  // The seals first: only shared memory has any, and fstat on another file could block.
  const int seals = memory ? ::fcntl(memory.fd->get(), F_GET_SEALS) : -1;
  struct stat status {};
  if (seals < 0 || (seals & kSeals) != kSeals || ::fstat(memory.fd->get(), &status) != 0) {
    return std::nullopt;
  }
  const bool genuine =
      status.st_uid == ::geteuid() && (status.st_mode & ALLPERMS) == kMode && memory.offset == 0 &&
      memory.fault_span == 0 && status.st_size != 0 &&
      os::round_up_to_pages(memory.size) == static_cast<std::size_t>(status.st_size);
  return genuine ? std::optional(status) : std::nullopt;
}

class MemfdPool final : public MemoryPool {
 public:
  MemfdPool(Accounts& accounts, os::Fd inotify)
      : accounts_(accounts), inotify_(std::move(inotify)) {}

  Result<> watch(os::EventLoop& loop) {
    watch_ = TRY(loop.watch(inotify_.get(), [this] { collect(); }));
    return {};
  }

  Result<os::Memory> allocate(uid_t uid, std::uint64_t size) override;
  Result<> adopt(uid_t uid, const os::Memory& memory) override;
  [[nodiscard]] bool is_same(const os::Memory& known, const os::Memory& claimed) const override;
  void collect() override;

 private:
  Result<int> track(const os::Fd& memory);
  void recount();

  Accounts& accounts_;
  os::Fd inotify_;
  std::map<int, Accounts::Charge> charges_;  // By inotify watch.
  os::EventLoop::Watch watch_;
};

Result<os::Memory> MemfdPool::allocate(uid_t uid, std::uint64_t size) {
  collect();
  Accounts::Charge charge = TRY(accounts_.charge_memory(uid, size));
  os::Fd fd(::memfd_create("porpoise", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || ::ftruncate(fd.get(), static_cast<off_t>(os::round_up_to_pages(size))) != 0 ||
      ::fchmod(fd.get(), kMode) != 0 || ::fcntl(fd.get(), F_ADD_SEALS, kSeals) != 0) {
    return fail_errno(errno, "make {} of shared memory in the node manager", size_text(size));
  }
  charges_.emplace(TRY(track(fd)), std::move(charge));
  return os::Memory{.fd = os::share(std::move(fd)), .size = size};
}

Result<> MemfdPool::adopt(uid_t uid, const os::Memory& memory) {
  if (!status_of_block(memory) || (::fcntl(memory.fd->get(), F_GETFL) & O_ACCMODE) != O_RDWR) {
    return refuse_foreign_memory();
  }
  if (const int watch = TRY(track(*memory.fd)); !charges_.contains(watch)) {
    charges_.emplace(watch, accounts_.record_memory(uid, memory.size));
  }
  return {};
}

bool MemfdPool::is_same(const os::Memory& known, const os::Memory& claimed) const {
  const auto first = status_of_block(known);
  const auto second = status_of_block(claimed);
  return first && second && first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

Result<int> MemfdPool::track(const os::Fd& memory) {
  // A memfd never moves, so the only event is the IN_IGNORED that ends the watch with the file.
  const int watch = ::inotify_add_watch(inotify_.get(), memory.proc_path().c_str(), IN_MOVE_SELF);
  if (watch >= 0) {
    return watch;
  }
  if (errno == ENOSPC) {
    return fail(Errc::limit_reached,
                "the node manager cannot track more memory; raise the sysctl "
                "fs.inotify.max_user_watches");
  }
  return fail_errno(errno, "track memory through /proc in the node manager");
}

void MemfdPool::collect() {
  // Events on a file itself carry no name, so they are all of one size.
  using Event = std::array<char, sizeof(inotify_event)>;
  std::array<Event, 256> events{};
  ssize_t bytes = 0;
  while ((bytes = ::read(inotify_.get(), events.data(), sizeof events)) > 0) {
    for (const Event& raw :
         std::span(events).first(static_cast<std::size_t>(bytes) / sizeof(Event))) {
      inotify_event event{};
      std::memcpy(&event, raw.data(), sizeof event);
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        recount();
      } else {
        charges_.erase(event.wd);
      }
    }
  }
}

void MemfdPool::recount() {
  constexpr std::string_view kPrefix = "inotify wd:";
  std::set<int> alive;
  std::ifstream info(fmt::format("/proc/self/fdinfo/{}", inotify_.get()));
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with(kPrefix)) {
      alive.insert(std::stoi(line.substr(kPrefix.size()), nullptr, 16));
    }
  }
  if (info.eof()) {
    std::erase_if(charges_, [&](const auto& charge) { return !alive.contains(charge.first); });
  }
}

}  // namespace

Result<std::unique_ptr<MemoryPool>> open_memfd_pool(os::EventLoop& loop, Accounts& accounts) {
  os::Fd inotify(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!inotify) {
    return fail(Errc::limit_reached,
                "cannot use inotify; raise the sysctl fs.inotify.max_user_instances");
  }
  auto pool = std::make_unique<MemfdPool>(accounts, std::move(inotify));
  TRY(pool->watch(loop));
  return pool;
}

}  // namespace porpoise::nodemgr
