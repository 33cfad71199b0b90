#include "sisci/copy/kernels.hpp"

#include <array>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace porpoise::copier {
namespace {

void portable_copy(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  std::memcpy(to, from, size);
}

constexpr Kernel kPortable{"portable", portable_copy, portable_copy, portable_copy};

#if defined(__x86_64__)

enum class Mode { cached, streaming_stores, streaming_loads };

struct Avx2 {
  template <Mode kMode>
  [[gnu::target("avx2")]] static void copy_line(std::byte* to, const std::byte* from) noexcept {
    const auto* in = reinterpret_cast<const __m256i*>(from);
    auto* out = reinterpret_cast<__m256i*>(to);
    constexpr bool kStreamIn = kMode == Mode::streaming_loads;
    const __m256i low = kStreamIn ? _mm256_stream_load_si256(in) : _mm256_loadu_si256(in);
    const __m256i high = kStreamIn ? _mm256_stream_load_si256(in + 1) : _mm256_loadu_si256(in + 1);
    if constexpr (kMode == Mode::streaming_stores) {
      _mm256_stream_si256(out, low);
      _mm256_stream_si256(out + 1, high);
    } else {
      _mm256_storeu_si256(out, low);
      _mm256_storeu_si256(out + 1, high);
    }
  }
};

struct Avx512 {
  template <Mode kMode>
  [[gnu::target("avx512f")]] static void copy_line(std::byte* to, const std::byte* from) noexcept {
    const __m512i line = kMode == Mode::streaming_loads
                             ? _mm512_stream_load_si512(const_cast<std::byte*>(from))
                             : _mm512_loadu_si512(from);
    if constexpr (kMode == Mode::streaming_stores) {
      _mm512_stream_si512(reinterpret_cast<__m512i*>(to), line);
    } else {
      _mm512_storeu_si512(to, line);
    }
  }
};

/// Whole lines, aligned on the side that streams; ragged ends are covered by an overlapping line.
template <class Unit, Mode kMode>
void copy_lines(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  const auto anchor = reinterpret_cast<std::uintptr_t>(kMode == Mode::streaming_loads ? from : to);
  std::size_t at = -anchor % kLineBytes;
  if (at != 0) {
    Unit::template copy_line<Mode::cached>(to, from);
  }
#pragma GCC unroll 4
  for (; at + kLineBytes <= size; at += kLineBytes) {
    Unit::template copy_line<kMode>(to + at, from + at);
  }
  if (at != size) {
    Unit::template copy_line<Mode::cached>(to + size - kLineBytes, from + size - kLineBytes);
  }
  if constexpr (kMode == Mode::streaming_stores) {
    _mm_sfence();  // so that the caller's next release store covers these too
  }
}

template <Mode kMode>
[[gnu::target("avx2"), gnu::flatten]] void avx2_copy(std::byte* to, const std::byte* from,
                                                     std::size_t size) noexcept {
  copy_lines<Avx2, kMode>(to, from, size);
}

template <Mode kMode>
[[gnu::target("avx512f"), gnu::flatten]] void avx512_copy(std::byte* to, const std::byte* from,
                                                          std::size_t size) noexcept {
  copy_lines<Avx512, kMode>(to, from, size);
}

constexpr std::array kKernels{
    Kernel{"avx512", avx512_copy<Mode::cached>, avx512_copy<Mode::streaming_stores>,
           avx512_copy<Mode::streaming_loads>},
    Kernel{"avx2", avx2_copy<Mode::cached>, avx2_copy<Mode::streaming_stores>,
           avx2_copy<Mode::streaming_loads>},
    kPortable};

#endif

}  // namespace

std::span<const Kernel> usable_kernels() noexcept {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f")) {
    return kKernels;
  }
  if (__builtin_cpu_supports("avx2")) {
    return std::span(kKernels).subspan(1);
  }
#endif
  return {&kPortable, 1};
}

}  // namespace porpoise::copier
