// Turns structures into packets and back. A structure lists its members in fields().
// Numbers are little-endian; sequences have a 32-bit count; descriptors travel beside the bytes.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <tuple>
#include <variant>

#include "sisci/os/unix_socket.hpp"

namespace porpoise::local {

static_assert(std::endian::native == std::endian::little);

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

template <class T>
concept Structure = requires(T value) {
  value.fields();
};

class Encoder {
 public:
  template <Number T>
  void put(T value) {
    packet_.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put(const std::string& text) {
    put(static_cast<std::uint32_t>(text.size()));
    packet_.bytes += text;
  }
  void put(const os::SharedFd& fd) {
    put(fd != nullptr);
    if (fd) {
      packet_.fds.push_back(fd);
    }
  }
  template <class T>
  void put(std::optional<T>& value) {
    put(value.has_value());
    if (value) {
      put(*value);
    }
  }
  template <class T>
  void put(std::vector<T>& items) {
    put(static_cast<std::uint32_t>(items.size()));
    for (T& item : items) {
      put(item);
    }
  }
  template <Number T, std::size_t kCount>
  void put(const std::array<T, kCount>& items) {
    for (const T item : items) {
      put(item);
    }
  }
  template <Structure T>
  void put(T& value) {
    std::apply([&](auto&... field) { (this->put(field), ...); }, value.fields());
  }
  void put(Permissions& value) {
    put(value.owner);
    put(value.group);
    put(value.others);
    put(value.group_id);
  }

  [[nodiscard]] os::Packet take() && { return std::move(packet_); }

 private:
  os::Packet packet_;
};

/// Reads untrusted packets. Each get() returns false if the packet does not hold such a value.
class Decoder {
 public:
  explicit Decoder(const os::Packet& packet) : bytes_(packet.bytes), fds_(packet.fds) {}

  template <Number T>
  bool get(T& value) {
    if (bytes_.size() < sizeof value) {
      return false;
    }
    std::memcpy(&value, bytes_.data(), sizeof value);
    bytes_.remove_prefix(sizeof value);
    return true;
  }
  bool get(bool& value) { return get_at_most(value, true); }
  bool get(Access& value) { return get_at_most(value, Access::read_write); }
  bool get(std::string& text) {
    std::uint32_t size = 0;
    if (!get(size) || size > bytes_.size()) {
      return false;
    }
    text = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return true;
  }
  bool get(os::SharedFd& fd) {
    bool present = false;
    if (!get(present) || (present && fds_.empty())) {
      return false;
    }
    if (present) {
      fd = fds_.front();
      fds_ = fds_.subspan(1);
    }
    return true;
  }
  template <class T>
  bool get(std::optional<T>& value) {
    bool present = false;
    return get(present) && (!present || get(value.emplace()));
  }
  template <class T>
  bool get(std::vector<T>& items) {
    std::uint32_t count = 0;
    bool good = get(count);
    // Growing item by item bounds the memory by the packet's size, whatever the count claims.
    while (good && items.size() < count) {
      good = get(items.emplace_back());
    }
    return good;
  }
  template <Number T, std::size_t kCount>
  bool get(std::array<T, kCount>& items) {
    return std::all_of(items.begin(), items.end(), [this](T& item) { return this->get(item); });
  }
  template <Structure T>
  bool get(T& value) {
    return std::apply([&](auto&... field) { return (this->get(field) && ...); }, value.fields());
  }
  bool get(Permissions& value) {
    return get(value.owner) && get(value.group) && get(value.others) && get(value.group_id);
  }

  /// The alternative of that number, if it is all that is left.
  template <class Variant>
  std::optional<Variant> last_alternative(std::size_t index) {
    constexpr std::size_t kCount = std::variant_size_v<Variant>;
    auto value = blank<Variant>(index, std::make_index_sequence<kCount>());
    const bool is_good =
        index < kCount && std::visit([this](auto& body) { return this->get(body); }, value);
    return is_good && at_end() ? std::optional(std::move(value)) : std::nullopt;
  }

  [[nodiscard]] bool at_end() const { return bytes_.empty() && fds_.empty(); }

 private:
  template <class Variant, std::size_t... Index>
  static Variant blank(std::size_t index, std::index_sequence<Index...> /*unused*/) {
    Variant value;
    ((Index == index ? void(value.template emplace<Index>()) : void()), ...);
    return value;
  }

  template <class T>
  bool get_at_most(T& value, T highest) {
    std::uint8_t raw = 0;
    if (!get(raw) || raw > static_cast<std::uint8_t>(highest)) {
      return false;
    }
    value = static_cast<T>(raw);
    return true;
  }

  std::string_view bytes_;
  std::span<const os::SharedFd> fds_;
};

template <Structure T>
os::Packet pack(T value) {
  Encoder encoder;
  encoder.put(value);
  return std::move(encoder).take();
}

/// The value, if the packet holds exactly one.
template <Structure T>
std::optional<T> unpack(const os::Packet& packet) {
  Decoder decoder(packet);
  T value{};
  return decoder.get(value) && decoder.at_end() ? std::optional(std::move(value)) : std::nullopt;
}

}  // namespace porpoise::local
