#include "sisci/c/library.hpp"

#include <strings.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace porpoise::c {
namespace {

/// The place in `choices` of the variable's value. The first is the default.
Result<std::size_t> choice_in(const char* variable, const std::array<const char*, 3>& choices) {
  const char* value = ::secure_getenv(variable);
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (value == nullptr || *value == '\0' || ::strcasecmp(value, choices.at(index)) == 0) {
      return index;
    }
  }
  return fail(Errc::invalid_argument, "{} must be {}, {} or {}", variable, choices[0], choices[1],
              choices[2]);
}

Result<std::shared_ptr<const Node>> join_node() {
  const std::array ways_to_wait{SessionOptions{}, SessionOptions{.real_time = true},
                                SessionOptions{.max_spin = {}}};
  const std::array permissions{Permissions{}, Permissions{.group = Access::read_write},
                               Permissions::everyone()};
  const std::size_t wait = TRY(choice_in("PORPOISE_SISCI_WAIT", {"adaptive", "spin", "sleep"}));
  const std::size_t access = TRY(choice_in("PORPOISE_SISCI_ACCESS", {"owner", "group", "all"}));
  const cpu_set_t cpus = TRY(os::cpu_set_of({}));
  Session session = TRY(Session::open(ways_to_wait.at(wait)));
  return std::make_shared<const Node>(Node{std::move(session), permissions.at(access), cpus});
}

/// The process stays on its node while it is initialised or has a descriptor open.
class Library {
 public:
  enum class Use : std::uint8_t { initialised, descriptor };

  static Library& get() {
    // Never destroyed, since threads may outlive exit handlers.
    static auto* const kLibrary = new Library;
    return *kLibrary;
  }

  void begin(Use use) {
    const std::lock_guard lock(mutex_);
    ++count_of(use);
  }

  void end(Use use) {
    std::shared_ptr<const Node> leaving;
    const std::lock_guard lock(mutex_);
    count_of(use) -= count_of(use) != 0 ? 1U : 0U;
    if (initialised_ + descriptors_ == 0) {
      leaving = std::move(node_);
    }
  }

  Result<std::shared_ptr<const Node>> node() {
    if (const std::lock_guard lock(mutex_); node_) {
      return node_;
    } else if (initialised_ == 0) {  // NOLINT(readability-else-after-return): under the lock.
      return refuse(SCI_ERR_NOT_INITIALIZED, "call SCIInitialize() first");
    }
    auto joined = join_node();
    if (!joined) {
      complain_once(joined.error());
      return joined;
    }
    const std::lock_guard lock(mutex_);
    if (!node_ && initialised_ != 0) {
      node_ = *joined;
    }
    return node_ ? node_ : *joined;
  }

 private:
  Library() {
    ::pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                     [] { get().forget_parents_node(); });
    std::atexit([] { get().announce_exit(); });
  }

  unsigned& count_of(Use use) { return use == Use::initialised ? initialised_ : descriptors_; }

  /// Many programs print only the error's number, which would not say what to do.
  void complain_once(const Error& error) {
    if (!complained_.exchange(true)) {
      std::fprintf(stderr, "porpoise: %s\n", error.message());
    }
  }

  void forget_parents_node() {
    inherited_.push_back(std::move(node_));
    initialised_ += std::exchange(descriptors_, 0) != 0 && initialised_ == 0 ? 1U : 0U;
    mutex_.unlock();
  }

  /// Programs end without cleaning up, and their peers wait for SCI_CB_DISCONNECT.
  void announce_exit() {
    if (Call::is_interrupted()) {
      return;
    }
    std::unique_lock lock(mutex_);
    if (const auto node = node_) {
      lock.unlock();
      node->session.announce_exit();
    }
  }

  std::mutex mutex_;  // Nothing else is locked under it.
  unsigned initialised_ = 0;
  unsigned descriptors_ = 0;
  std::shared_ptr<const Node> node_;
  std::vector<std::shared_ptr<const Node>> inherited_;
  std::atomic<bool> complained_ = false;
};

}  // namespace

Result<AdapterNo> Node::adapter(unsigned number) const {
  if (const std::size_t count = session.adapters().size(); number >= count) {
    return refuse(number < DIS_MAX_NSCIS ? SCI_ERR_NO_SUCH_ADAPTERNO : SCI_ERR_ILLEGAL_ADAPTERNO,
                  "there is no adapter {}; this node has {}, numbered from 0", number, count);
  }
  return static_cast<AdapterNo>(number);
}

Result<NodeId> Node::peer(unsigned id) const {
  if (id == SCI_LOCAL_HOST) {
    return session.node();
  }
  if (id == 0 || id % 4 != 0 || id > UINT16_MAX || id == DIS_BROADCAST_NODEID_GROUP_ALL) {
    return refuse(SCI_ERR_ILLEGAL_NODEID, "{} is no node's id; those are 4, 8, 12 and so on", id);
  }
  return static_cast<NodeId>(id);
}

Result<std::optional<NodeId>> Node::peer_or_everyone(unsigned id, unsigned flags) const {
  if (id == DIS_BROADCAST_NODEID_GROUP_ALL || has(flags, SCI_FLAG_BROADCAST)) {
    return std::nullopt;
  }
  return TRY(peer(id));
}

Failure Node::explain(const Error& error, AdapterNo through) const {
  const bool own_link_works = session.adapters().at(static_cast<std::size_t>(through)).link_up;
  return recode(error, {{Errc::link_down,
                         own_link_works ? SCI_ERR_NO_REMOTE_LINK_ACCESS : SCI_ERR_NO_LINK_ACCESS},
                        {Errc::permission_denied, SCI_ERR_CONNECTION_REFUSED},
                        {Errc::peer_lost, SCI_ERR_NO_SUCH_SEGMENT}});
}

Result<std::shared_ptr<const Node>> node_to_ask() {
  Library& library = Library::get();
  library.begin(Library::Use::initialised);
  auto node = library.node();
  library.end(Library::Use::initialised);
  return node;
}

Result<> Descriptor::wind_down() {
  for (const Token each : table::owned_by(token)) {
    if (const auto object = table::find(each)) {
      TRY(object->wind_down());
    }
  }
  return {};
}

void Descriptor::close() {
  for (const Token each : table::owned_by(token)) {
    table::close(each);
  }
  Library::get().end(Library::Use::descriptor);
}

}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCIInitialize(unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([]() -> Result<> {
    // Even if it fails, so that a program that goes on meets the same error again.
    Library::get().begin(Library::Use::initialised);
    TRY(Library::get().node());
    return {};
  });
}

void SCITerminate() {
  Call(0, 0, nullptr).run_whole([]() -> Result<> {
    Library::get().end(Library::Use::initialised);
    return {};
  });
}

void SCIOpen(sci_desc_t* sd, unsigned flags, sci_error_t* error) {
  Call(flags, SCI_FLAG_THREAD_SAFE, error).run_whole([&]() -> Result<> {
    TRY(require_pointers(sd));
    *sd = TRY(add(std::make_shared<Descriptor>(TRY(Library::get().node())), Token::none));
    Library::get().begin(Library::Use::descriptor);
    return {};
  });
}

void SCIClose(sci_desc_t sd, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<Descriptor>(sd); });
}
