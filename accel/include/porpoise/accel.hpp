// The accelerator pool: functions that run on devices which the cluster's nodes have lent.
#pragma once

#include <algorithm>
#include <future>
#include <porpoise/session.hpp>

namespace porpoise::accel {

namespace detail {

class Memory;
class PoolCore;
struct Insider;

/// As much of a type as a manifest says.
struct Type {
  enum class Kind : std::uint8_t { record, signed_integer, unsigned_integer, real };

  Kind kind{};
  std::uint32_t size = 0;

  template <class T>
  static constexpr Type of() {
    if constexpr (std::is_floating_point_v<T>) {
      return {Kind::real, sizeof(T)};
    } else if constexpr (std::is_signed_v<T> || std::is_same_v<T, char>) {
      return {Kind::signed_integer, sizeof(T)};
    } else if constexpr (std::is_unsigned_v<T> || std::is_same_v<T, std::byte>) {
      return {Kind::unsigned_integer, sizeof(T)};
    } else {
      return {Kind::record, sizeof(T)};
    }
  }

  friend bool operator==(const Type&, const Type&) = default;
};

struct Argument {
  Type type{};
  std::string value{};  ///< A scalar's bytes. The rest is for a vector.
  std::shared_ptr<Memory> memory{};
  bool is_const = false;
  std::size_t first = 0;
  std::optional<std::size_t> count{};
};

}  // namespace detail

/// What means the same on another host, as a pointer, a span or a string_view does not.
template <class T>
concept Plain = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_array_v<T> &&
                !std::ranges::enable_borrowed_range<T>;

/// `porpoise accel list` shows it as NODE:INDEX.
struct DeviceId {
  NodeId node{};
  std::uint8_t index = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison that the compiler writes.
  friend auto operator<=>(const DeviceId&, const DeviceId&) = default;
};

struct DeviceInfo {
  DeviceId id{};
  std::string name{};
  std::string vendor{};
  std::string type{};  ///< "cpu", "gpu", "accelerator" or "custom".
  std::uint64_t memory = 0;
  std::optional<uid_t> borrower{};
  std::size_t requests = 0;  ///< Those that wait for it, and the one that runs.
};

/// What became of a request that succeeded.
struct Receipt {
  DeviceId device{};
  std::string version{};                   ///< Of the package.
  std::chrono::nanoseconds device_time{};  ///< Without waiting, loading and the fabric.
  unsigned attempts = 1;                   ///< More if a worker or a node failed meanwhile.
};

struct PoolOptions {
  SessionOptions session{};
  /// How long a request waits for a device whose worker is starting or cannot be reached.
  std::chrono::nanoseconds patience = std::chrono::seconds(10);
  /// With this many submitted requests unfinished, the next fails with `limit_reached`.
  std::size_t backlog = 4096;
};

class Request;

/// Safe to use from any thread. Destroying it cancels what has been submitted. It does not work in
/// a forked child; destroying it there is harmless.
class PORPOISE_API Pool {
 public:
  [[nodiscard]] static Result<Pool> open(const PoolOptions& options = {});
  Pool(Pool&&) noexcept = default;
  Pool& operator=(Pool&&) noexcept = default;
  ~Pool() = default;

  /// Returns once the outputs are in their vectors. A request that fails has changed none of them.
  [[nodiscard]] Result<Receipt> run(const Request& request, Timeout timeout = kForever) const;
  /// The same in the background. Until the future is ready, change none of the request's vectors,
  /// and read none that it writes. They may be destroyed.
  [[nodiscard]] std::future<Result<Receipt>> submit(Request request,
                                                    Timeout timeout = kForever) const;

  /// Those whose workers answer.
  [[nodiscard]] Result<std::vector<DeviceInfo>> devices() const;

  /// Keeps other users off a device until give_back(), even after this program has ended.
  /// Meanwhile this user's requests go to no other device, if a borrowed one suits and answers.
  [[nodiscard]] Result<> borrow(DeviceId device) const;
  [[nodiscard]] Result<> give_back(DeviceId device) const;

 private:
  template <Plain T>
  friend class Vector;
  friend detail::Insider;
  explicit Pool(std::shared_ptr<detail::PoolCore> core) : core_(std::move(core)) {}

  struct Allocation {
    std::shared_ptr<detail::Memory> memory;
    void* data;
  };
  [[nodiscard]] Result<Allocation> allocate(std::size_t count, std::size_t element_size) const;

  std::shared_ptr<detail::PoolCore> core_;
};

/// An array of a fixed size, in a segment on this node. It can be used with its own pool only.
template <Plain T>
class Vector {
 public:
  using value_type = T;

  /// Zeroed.
  [[nodiscard]] static Result<Vector> create(const Pool& pool, std::size_t size) {
    return pool.allocate(size, sizeof(T)).map([size](Pool::Allocation allocation) {
      return Vector(std::move(allocation.memory), {static_cast<T*>(allocation.data), size});
    });
  }

  [[nodiscard]] static Result<Vector> copy_of(const Pool& pool, std::span<const T> values) {
    Result<Vector> vector = create(pool, values.size());
    if (vector) {
      std::copy(values.begin(), values.end(), vector->begin());
    }
    return vector;
  }

  Vector(Vector&& other) noexcept
      : memory_(std::move(other.memory_)), elements_(std::exchange(other.elements_, {})) {}
  Vector& operator=(Vector&& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(elements_, other.elements_);
    return *this;
  }
  ~Vector() = default;

  [[nodiscard]] std::size_t size() const noexcept { return elements_.size(); }
  [[nodiscard]] bool empty() const noexcept { return elements_.empty(); }
  [[nodiscard]] T* data() noexcept { return elements_.data(); }
  [[nodiscard]] const T* data() const noexcept { return elements_.data(); }
  T& operator[](std::size_t index) noexcept { return elements_[index]; }
  const T& operator[](std::size_t index) const noexcept { return elements_[index]; }
  [[nodiscard]] T* begin() noexcept { return data(); }
  [[nodiscard]] const T* begin() const noexcept { return data(); }
  [[nodiscard]] T* end() noexcept { return data() + size(); }
  [[nodiscard]] const T* end() const noexcept { return data() + size(); }

 private:
  friend Request;
  Vector(std::shared_ptr<detail::Memory> memory, std::span<T> elements)
      : memory_(std::move(memory)), elements_(elements) {}

  std::shared_ptr<detail::Memory> memory_;
  std::span<T> elements_;
};

/// A call of one accelerator. Its arguments are checked against the manifest each time that it
/// runs.
class Request {
 public:
  /// The name of a package and, after a dot, that of one of its kernels.
  explicit Request(std::string accelerator) : accelerator_(std::move(accelerator)) {}

  /// The next argument: a vector, or `count` of its elements from `first` on.
  template <Plain T>
  Request& arg(Vector<T>& vector, std::size_t first = 0, std::optional<std::size_t> count = {}) {
    arguments_.push_back({detail::Type::of<T>(), {}, vector.memory_, false, first, count});
    return *this;
  }

  /// One that the accelerator only reads may be const.
  template <Plain T>
  Request& arg(const Vector<T>& vector, std::size_t first = 0,
               std::optional<std::size_t> count = {}) {
    arguments_.push_back({detail::Type::of<T>(), {}, vector.memory_, true, first, count});
    return *this;
  }

  /// An integer may be of any type if its value fits, and a real number a float or a double.
  template <Plain T>
  Request& arg(const T& scalar) {
    arguments_.push_back(
        {detail::Type::of<T>(), {reinterpret_cast<const char*>(&scalar), sizeof(T)}});
    return *this;
  }

  /// Of the package, in place of the highest.
  Request& version(std::string version) {
    version_ = std::move(version);
    return *this;
  }

  /// On this device and no other.
  Request& on(DeviceId device) {
    device_ = device;
    return *this;
  }

 private:
  friend detail::Insider;

  std::string accelerator_;
  std::string version_;
  std::optional<DeviceId> device_;
  std::vector<detail::Argument> arguments_;
};

}  // namespace porpoise::accel
