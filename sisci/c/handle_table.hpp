// From the C API's handles to objects. A handle is a number that is never used twice, so one that
// is stale, null or made up finds nothing.
#pragma once

#include <atomic>
#include <vector>

#include "sisci/c/call.hpp"
#include "sisci/os/barrier.hpp"

namespace porpoise::c {

enum class Kind : std::uint8_t {
  descriptor = 1,
  local_segment,
  remote_segment,
  map,
  sequence,
  dma_queue,
  dma_channel,
  local_interrupt,
  remote_interrupt,
  local_data_interrupt,
  remote_data_interrupt,
};

/// From the top: a serial number, a place in the table, and a Kind.
enum class Token : std::uintptr_t { none = 0 };

constexpr unsigned kKindBits = 4;
constexpr unsigned kPlaceBits = 18;
constexpr std::size_t kPlaces = std::size_t{1} << kPlaceBits;

constexpr Kind kind_of(Token token) { return static_cast<Kind>(number(token) % (1U << kKindBits)); }
constexpr std::size_t place_of(Token token) { return (number(token) >> kKindBits) % kPlaces; }
inline Token token_of(const void* handle) {
  return static_cast<Token>(reinterpret_cast<std::uintptr_t>(handle));
}

/// Releasing one takes three steps: wind_down(), the end of its handle, and close(). It is
/// destroyed when no thread uses it any more.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  /// Lets callbacks and transfers finish. A failure keeps the object as it is.
  virtual Result<> wind_down() { return {}; }
  /// Frees ids, ends connections and cancels waits.
  virtual void close() {}

  Token token{};
  Token owner{};  ///< The descriptor that releases it on closing, if any.
};

template <Kind kItsKind, class ItsHandle>
struct ObjectOf : Object {
  using Handle = ItsHandle;
  static constexpr Kind kKind = kItsKind;

  [[nodiscard]] Handle handle() const { return reinterpret_cast<Handle>(number(token)); }
};

[[gnu::cold]] Failure bad_handle(Kind wanted);

namespace table {

/// Gives `object` its token. Fails if `owner` has been closed.
Result<> add(Kind kind, const std::shared_ptr<Object>& object, Token owner);
std::shared_ptr<Object> find(Token token);
/// The newest first.
std::vector<Token> owned_by(Token owner);
/// The last two steps of a release. False if another thread got there first.
bool close(Token token);

// ---- For Pin.

struct Slot {
  std::atomic<Token> token;
  std::atomic<Object*> object;
};
using Claim = std::atomic<Token>;

/// There for every thread that has a free claim.
extern __attribute__((visibility("hidden"))) Slot* slots;
/// The top of this thread's stack of claims. It points to one that is in use if there is none free.
extern __attribute__((visibility("hidden"),
                      tls_model("initial-exec"))) constinit thread_local Claim* next_claim;

inline bool is_free(const Claim* claim) noexcept {
  return claim->load(std::memory_order_relaxed) == Token::none;
}

/// Gives the thread its claims. Throws if it has used them all.
[[gnu::cold]] Claim* enlist_thread();
/// Destroys the released objects that no thread claims.
[[gnu::cold]] void reclaim() noexcept;

}  // namespace table

template <class T>
Result<typename T::Handle> add(const std::shared_ptr<T>& object, Token owner) {
  TRY(table::add(T::kKind, object, owner));
  return object->handle();
}

template <class T>
Result<std::shared_ptr<T>> find(typename T::Handle handle) {
  auto object = kind_of(token_of(handle)) == T::kKind ? table::find(token_of(handle)) : nullptr;
  if (!object) {
    return bad_handle(T::kKind);
  }
  return std::static_pointer_cast<T>(std::move(object));
}

template <class T>
Result<> release(typename T::Handle handle) {
  TRY(TRY(find<T>(handle))->wind_down());
  return table::close(token_of(handle)) ? Result<>() : bad_handle(T::kKind);
}

/// As find(), for data paths: a hazard pointer, which costs no lock and no atomic instruction.
template <class T>
class Pin {
 public:
  [[gnu::always_inline]] explicit Pin(typename T::Handle handle)
      : Pin(handle,
            table::is_free(table::next_claim) ? table::next_claim : table::enlist_thread()) {}

  /// `claim` is this thread's next, and free.
  [[gnu::always_inline]] Pin(typename T::Handle handle, table::Claim* claim)
      : token_(token_of(handle)), claim_(claim) {
    table::next_claim = claim_ + 1;
    claim_->store(token_, std::memory_order_release);
    slot_ = &table::slots[place_of(token_)];
    os::compiler_fence();  // pairs with the process_barrier() in table::close()
    if (kind_of(token_) == T::kKind && is_current()) [[likely]] {
      object_ = static_cast<T*>(slot_->object.load(std::memory_order_relaxed));
    }
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;

  [[gnu::always_inline]] ~Pin() {
    if (claim_ != nullptr && !let_go()) [[unlikely]] {
      table::reclaim();
    }
  }

  /// Ends it early. If that returns false, the caller must reclaim(), or pin the handle again.
  [[nodiscard, gnu::always_inline]] bool let_go() noexcept {
    claim_->store(Token::none, std::memory_order_release);  // pairs with the acquire in reclaim()
    os::compiler_fence();  // pairs with the process_barrier() in table::close()
    table::next_claim = std::exchange(claim_, nullptr);
    return is_current();
  }

  /// Null for a bad handle.
  [[nodiscard]] T* get() const noexcept { return object_; }

 private:
  [[nodiscard]] bool is_current() const noexcept {
    // pairs with the release in table::add()
    return slot_->token.load(std::memory_order_acquire) == token_;
  }

  Token token_;
  table::Claim* claim_;
  const table::Slot* slot_;
  T* object_ = nullptr;
};

/// Calls `use` with the object, which is pinned meanwhile.
template <class T, class Use>
[[gnu::always_inline]] inline Result<> with(typename T::Handle handle, Use use) {
  const Pin<T> pin(handle);
  if (pin.get() == nullptr) [[unlikely]] {
    return bad_handle(T::kKind);
  }
  return use(*pin.get());
}

/// For functions that have no way to report an error: what `read` returns, or else `otherwise`.
template <class T, class Value, class Read>
[[gnu::always_inline]] inline Value read_or(typename T::Handle handle, Value otherwise, Read read) {
  try {
    const Pin<T> pin(handle);
    return pin.get() != nullptr ? read(*pin.get()) : otherwise;
  } catch (const std::bad_alloc&) {
    return otherwise;
  }
}

}  // namespace porpoise::c
