#include "sisci/c/handle_table.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <list>
#include <mutex>
#include <set>

namespace porpoise::c {

Failure bad_handle(Kind wanted) {
  constexpr std::array kNames{"descriptor",
                              "local segment",
                              "remote segment",
                              "map",
                              "sequence",
                              "DMA queue",
                              "DMA channel",
                              "local interrupt",
                              "remote interrupt",
                              "local data interrupt",
                              "remote data interrupt"};
  return fail(Errc::invalid_argument,
              "that is no handle of a {}: it is NULL, released, of another kind, or from before a "
              "fork",
              kNames.at(static_cast<std::size_t>(wanted) - 1));
}

namespace table {
namespace {

constexpr Token kNeverFree{UINTPTR_MAX};
constinit Claim no_claim = kNeverFree;

/// One thread's. A call takes up to three, and more only by way of signal handlers.
struct alignas(64) Claims {
  Claims() { stack.back() = kNeverFree; }

  std::array<Claim, 63> stack{};
  bool in_use = false;
};

class Table {
 public:
  static Table& get() {
    // Never destroyed, since threads may outlive exit handlers.
    static auto* const kTable = new Table;
    return *kTable;
  }

  Result<> add(Kind kind, const std::shared_ptr<Object>& object, Token owner) {
    const std::lock_guard lock(mutex_);
    if (owner != Token::none && !is_live(owner)) {
      return bad_handle(Kind::descriptor);
    }
    const std::size_t place = TRY(take_place());
    const Token token{((++serial_ << kPlaceBits | place) << kKindBits) | number(kind)};
    object->token = token;
    object->owner = owner;
    owned_.insert({owner, token});
    objects_[place] = object;
    slots[place].object.store(object.get(), std::memory_order_relaxed);
    slots[place].token.store(token, std::memory_order_release);  // pairs with Pin::is_current()
    return {};
  }

  std::shared_ptr<Object> find(Token token) {
    const std::lock_guard lock(mutex_);
    return is_live(token) ? objects_[place_of(token)] : nullptr;
  }

  std::vector<Token> owned_by(Token owner) {
    const std::lock_guard lock(mutex_);
    std::vector<Token> tokens;
    for (auto next = owned_.lower_bound({owner, Token::none});
         next != owned_.end() && next->first == owner; ++next) {
      tokens.push_back(next->second);
    }
    std::reverse(tokens.begin(), tokens.end());
    return tokens;
  }

  /// Ends the handle. The place stays taken.
  std::shared_ptr<Object> strike(Token token) {
    const std::lock_guard lock(mutex_);
    if (!is_live(token)) {
      return nullptr;
    }
    slots[place_of(token)].token.store(Token::none, std::memory_order_relaxed);
    owned_.erase({objects_[place_of(token)]->owner, token});
    return objects_[place_of(token)];
  }

  /// Every claim on `token` must be visible by now.
  void retire(Token token) {
    const std::lock_guard lock(mutex_);
    retired_.push_back(token);
  }

  /// One retired object that no thread claims, if there is any.
  std::shared_ptr<Object> take_unclaimed() noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if_not(retired_.begin(), retired_.end(),
                                        [this](Token token) { return is_claimed(token); });
    if (found == retired_.end()) {
      return nullptr;
    }
    const std::size_t place = place_of(*found);
    free_.splice(free_.end(), retired_, found);
    return std::move(objects_[place]);
  }

  Claim* enlist_thread() {
    const std::lock_guard lock(mutex_);
    auto claims = std::find_if_not(threads_.begin(), threads_.end(),
                                   [](const Claims& each) { return each.in_use; });
    if (claims == threads_.end()) {
      claims = threads_.emplace(threads_.end());
    }
    claims->in_use = true;
    ::pthread_setspecific(at_thread_exit_, &*claims);
    return claims->stack.data();
  }

 private:
  Table() {
    // Untouched pages cost nothing.
    slots = static_cast<Slot*>(std::calloc(kPlaces, sizeof(Slot)));
    if (slots == nullptr || ::pthread_key_create(&at_thread_exit_, dismiss_thread) != 0) {
      std::free(slots);
      throw std::bad_alloc();
    }
    ::pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                     [] { get().forget_parents_objects(); });
  }

  static void dismiss_thread(void* claims) {
    const std::lock_guard lock(get().mutex_);
    static_cast<Claims*>(claims)->in_use = false;
    next_claim = &no_claim;
  }

  /// They keep their places, and are never destroyed.
  void forget_parents_objects() {
    for (const auto& [owner, token] : std::exchange(owned_, {})) {
      slots[place_of(token)].token = Token::none;
    }
    retired_.clear();
    mutex_.unlock();
  }

  [[nodiscard]] static bool is_live(Token token) {
    return token != Token::none && slots[place_of(token)].token == token;
  }

  [[nodiscard]] bool is_claimed(Token token) const {
    return std::any_of(threads_.begin(), threads_.end(), [token](const Claims& claims) {
      // pairs with the release in ~Pin
      return std::any_of(claims.stack.begin(), claims.stack.end(), [token](const Claim& claim) {
        return claim.load(std::memory_order_acquire) == token;
      });
    });
  }

  Result<std::size_t> take_place() {
    if (!free_.empty()) {
      const std::size_t place = place_of(free_.back());
      free_.pop_back();
      return place;
    }
    if (objects_.size() == kPlaces) {
      return refuse(SCI_ERR_API_NOSPC, "this process has {} handles, which is the most", kPlaces);
    }
    objects_.emplace_back();
    return objects_.size() - 1;
  }

  std::mutex mutex_;                              // Nothing else is locked under it.
  std::vector<std::shared_ptr<Object>> objects_;  // By place.
  std::set<std::pair<Token, Token>> owned_;       // Every live token, after its owner's.
  std::list<Token> retired_;
  std::list<Token> free_;
  std::list<Claims> threads_;
  std::uintptr_t serial_ = 0;
  pthread_key_t at_thread_exit_{};
};

}  // namespace

Slot* slots = nullptr;
// Without the attribute here too, this file's code would call __tls_get_addr().
[[gnu::tls_model("initial-exec")]] constinit thread_local Claim* next_claim = &no_claim;

Result<> add(Kind kind, const std::shared_ptr<Object>& object, Token owner) {
  return Table::get().add(kind, object, owner);
}

std::shared_ptr<Object> find(Token token) { return Table::get().find(token); }

std::vector<Token> owned_by(Token owner) { return Table::get().owned_by(owner); }

bool close(Token token) {
  std::shared_ptr<Object> object = Table::get().strike(token);
  if (!object) {
    return false;
  }
  // Now each Pin has either shown its claim, or will see that the handle has ended.
  os::process_barrier();  // pairs with the compiler_fence() calls in Pin
  object->close();
  object.reset();
  Table::get().retire(token);
  reclaim();
  return true;
}

Claim* enlist_thread() {
  if (next_claim != &no_claim) {
    throw std::bad_alloc();
  }
  return Table::get().enlist_thread();
}

void reclaim() noexcept {
  const os::NoCancellation whole;
  while (Table::get().take_unclaimed()) {
  }
}

}  // namespace table
}  // namespace porpoise::c
