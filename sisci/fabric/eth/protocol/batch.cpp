#include "sisci/fabric/eth/protocol/batch.hpp"

#include "sisci/fabric/eth/protocol/crc32c.hpp"

namespace porpoise::fabric::eth {

void Batch::begin() noexcept {
  first_part_ = part_count_;
  add_part(std::span(copies_).subspan(copied_, sizeof(Header)));
  copied_ += sizeof(Header);
}

void Batch::copy(ConstBytes bytes) noexcept {
  if (bytes.empty()) {
    return;
  }
  std::byte* const place = &copies_[copied_];
  std::memcpy(place, bytes.data(), bytes.size());
  copied_ += bytes.size();
  if (iovec& last = parts_[part_count_ - 1];
      static_cast<std::byte*>(last.iov_base) + last.iov_len == place) {
    last.iov_len += bytes.size();
  } else {
    add_part({place, bytes.size()});
  }
}

void Batch::refer_to(ConstBytes bytes) noexcept {
  if (bytes.size() <= kLongestCopied) {
    copy(bytes);
  } else {
    add_part(bytes);
  }
}

void Batch::add_part(ConstBytes bytes) noexcept {
  parts_[part_count_++] = {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

void Batch::end(Header header) noexcept {
  const std::span parts = std::span(parts_).subspan(first_part_, part_count_ - first_part_);
  std::size_t length = 0;
  for (const iovec& part : parts) {
    length += part.iov_len;
  }
  header.length = static_cast<std::uint16_t>(length);
  std::memcpy(parts.front().iov_base, &header, sizeof header);

  std::uint32_t crc = 0;
  std::size_t skip = sizeof crc;
  for (const iovec& part : parts) {
    crc = crc32c(crc, {static_cast<std::byte*>(part.iov_base) + skip, part.iov_len - skip});
    skip = 0;
  }
  std::memcpy(parts.front().iov_base, &crc, sizeof crc);
  frames_[frame_count_++] = {parts, length};
  size_ += length;
}

}  // namespace porpoise::fabric::eth
