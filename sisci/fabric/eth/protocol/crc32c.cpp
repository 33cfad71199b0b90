#include "sisci/fabric/eth/protocol/crc32c.hpp"

#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#define PORPOISE_CRC_TARGET gnu::target("sse4.2")
#elif defined(__aarch64__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define PORPOISE_CRC_TARGET gnu::target("+crc")
#endif

namespace porpoise::fabric::eth {
namespace {

// Polynomials are bit-reflected: the highest bit stands for x^0.
constexpr std::uint32_t kCastagnoli = 0x82F6'3B78;

constexpr std::uint32_t times_x_to_the(std::size_t power, std::uint32_t value = 1U << 31) {
  for (; power != 0; --power) {
    value = value >> 1 ^ ((value & 1) != 0 ? kCastagnoli : 0);
  }
  return value;
}

constexpr auto kByteSteps = [] {
  std::array<std::uint32_t, 256> steps{};
  for (std::uint32_t byte = 0; byte < steps.size(); ++byte) {
    steps[byte] = times_x_to_the(8, byte);
  }
  return steps;
}();

std::uint32_t crc_by_table(std::uint32_t state, ConstBytes bytes) noexcept {
  for (const std::byte byte : bytes) {
    state = state >> 8 ^ kByteSteps[(state ^ std::to_integer<std::uint32_t>(byte)) & 0xFF];
  }
  return state;
}

#ifdef PORPOISE_CRC_TARGET

// The instruction takes three cycles and can start on each, so three lanes run side by side.
constexpr std::size_t kLaneBytes = 240;  // Five times seven of them nearly fill the largest frame.

/// What each byte of a state has become one lane later.
constexpr auto kLaneSteps = [] {
  std::array<std::array<std::uint32_t, 256>, 4> steps{};
  for (std::uint32_t bit = 0; bit < 32; ++bit) {
    const std::uint32_t moved = times_x_to_the(8 * kLaneBytes, 1U << bit);
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      steps[bit / 8][byte] ^= (byte >> bit % 8 & 1) != 0 ? moved : 0;
    }
  }
  return steps;
}();

std::uint32_t one_lane_later(std::uint32_t state) noexcept {
  return kLaneSteps[0][state & 0xFF] ^ kLaneSteps[1][state >> 8 & 0xFF] ^
         kLaneSteps[2][state >> 16 & 0xFF] ^ kLaneSteps[3][state >> 24];
}

[[PORPOISE_CRC_TARGET]] inline std::uint32_t crc_word(std::uint32_t state,
                                                      const std::byte* place) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
#if defined(__x86_64__)
  return static_cast<std::uint32_t>(_mm_crc32_u64(state, word));
#else
  return __crc32cd(state, word);
#endif
}

[[PORPOISE_CRC_TARGET]] std::uint32_t crc_by_instruction(std::uint32_t state,
                                                         ConstBytes bytes) noexcept {
  for (; bytes.size() >= 3 * kLaneBytes; bytes = bytes.subspan(3 * kLaneBytes)) {
    std::uint32_t second = 0;
    std::uint32_t third = 0;
    for (std::size_t at = 0; at < kLaneBytes; at += 8) {
      state = crc_word(state, &bytes[at]);
      second = crc_word(second, &bytes[kLaneBytes + at]);
      third = crc_word(third, &bytes[2 * kLaneBytes + at]);
    }
    state = one_lane_later(one_lane_later(state) ^ second) ^ third;
  }
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    state = crc_word(state, bytes.data());
  }
  return crc_by_table(state, bytes);
}

#endif
#if defined(__x86_64__)

#define PORPOISE_BOTH_TARGET gnu::target("sse4.2,pclmul")

/// `next`, plus `earlier` carried forward over the `kBytes` between the two.
template <std::size_t kBytes>
[[PORPOISE_BOTH_TARGET]] inline __m128i fold(__m128i earlier, __m128i next) noexcept {
  constexpr long long kLow = times_x_to_the(8 * kBytes + 31);
  constexpr long long kHigh = times_x_to_the(8 * kBytes - 33);
  const __m128i factors = _mm_set_epi64x(kHigh, kLow);
  return _mm_clmulepi64_si128(earlier, factors, 0x00) ^
         _mm_clmulepi64_si128(earlier, factors, 0x11) ^ next;
}

inline __m128i vector_at(const std::byte* place) noexcept {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(place));
}

/// The multiplier takes the first four lanes' worth of `block` while the instruction takes three.
[[PORPOISE_BOTH_TARGET]] inline std::uint32_t crc_seven_lanes(std::uint32_t state,
                                                              const std::byte* block) noexcept {
  const std::byte* const words = block + 4 * kLaneBytes;
  __m128i first = vector_at(block) ^ _mm_cvtsi32_si128(static_cast<int>(state));
  __m128i second = vector_at(block + 16);
  __m128i third = vector_at(block + 32);
  __m128i fourth = vector_at(block + 48);
  std::array<std::uint32_t, 3> lanes{};
  for (std::size_t at = 0;; at += 16) {
    // The CPU does not see that these four streams are one.
    __builtin_prefetch(words + 3 * kLaneBytes + 7 * at);
    __builtin_prefetch(words + 3 * kLaneBytes + 7 * at + 64);
#pragma GCC unroll 3
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      const std::byte* const pair = words + lane * kLaneBytes + at;
      lanes[lane] = crc_word(crc_word(lanes[lane], pair), pair + 8);
    }
    if (at + 16 == kLaneBytes) {
      break;
    }
    block += 64;
    first = fold<64>(first, vector_at(block));
    second = fold<64>(second, vector_at(block + 16));
    third = fold<64>(third, vector_at(block + 32));
    fourth = fold<64>(fourth, vector_at(block + 48));
  }
  const auto folded = std::bit_cast<std::array<std::byte, 16>>(
      fold<32>(fold<16>(first, second), fold<16>(third, fourth)));
  state = crc_word(crc_word(0, folded.data()), &folded[8]);
  for (const std::uint32_t lane : lanes) {
    state = one_lane_later(state) ^ lane;
  }
  return state;
}

[[PORPOISE_BOTH_TARGET]] std::uint32_t crc_by_both(std::uint32_t state, ConstBytes bytes) noexcept {
  for (; bytes.size() >= 7 * kLaneBytes; bytes = bytes.subspan(7 * kLaneBytes)) {
    state = crc_seven_lanes(state, bytes.data());
  }
  return crc_by_instruction(state, bytes);
}

#define PORPOISE_FOLD_TARGET gnu::target("avx512f,vpclmulqdq")

template <std::size_t kBytes>
[[PORPOISE_FOLD_TARGET]] inline __m512i fold(__m512i earlier, __m512i next) noexcept {
  constexpr long long kLow = times_x_to_the(8 * kBytes + 31);
  constexpr long long kHigh = times_x_to_the(8 * kBytes - 33);
  constexpr int kThreeWayXor = 0x96;
  const __m512i factors = _mm512_set4_epi64(kHigh, kLow, kHigh, kLow);
  return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(earlier, factors, 0x00),
                                   _mm512_clmulepi64_epi128(earlier, factors, 0x11), next,
                                   kThreeWayXor);
}

[[PORPOISE_FOLD_TARGET]] std::uint32_t crc_by_folding(std::uint32_t state,
                                                      ConstBytes bytes) noexcept {
  constexpr std::size_t kStride = 256;
  if (bytes.size() < 2 * kStride) {
    return crc_by_instruction(state, bytes);
  }
  __m512i first = _mm512_xor_si512(_mm512_loadu_si512(bytes.data()),
                                   _mm512_maskz_set1_epi32(1, static_cast<int>(state)));
  __m512i second = _mm512_loadu_si512(&bytes[64]);
  __m512i third = _mm512_loadu_si512(&bytes[128]);
  __m512i fourth = _mm512_loadu_si512(&bytes[192]);
  for (bytes = bytes.subspan(kStride); bytes.size() >= kStride; bytes = bytes.subspan(kStride)) {
    first = fold<kStride>(first, _mm512_loadu_si512(bytes.data()));
    second = fold<kStride>(second, _mm512_loadu_si512(&bytes[64]));
    third = fold<kStride>(third, _mm512_loadu_si512(&bytes[128]));
    fourth = fold<kStride>(fourth, _mm512_loadu_si512(&bytes[192]));
  }
  std::array<std::byte, 64> folded{};
  _mm512_storeu_si512(folded.data(), fold<64>(fold<64>(fold<64>(first, second), third), fourth));
  return crc_by_instruction(crc_by_instruction(0, folded), bytes);
}

#endif

}  // namespace

std::vector<CrcKernel> crc_kernels() {
  std::vector<CrcKernel> kernels{crc_by_table};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2")) {
    kernels.push_back(crc_by_instruction);
  }
  if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul")) {
    kernels.push_back(crc_by_both);
  }
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("vpclmulqdq")) {
    kernels.push_back(crc_by_folding);
  }
#elif defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_CRC32) != 0) {
    kernels.push_back(crc_by_instruction);
  }
#endif
  return kernels;
}

std::uint32_t crc32c(std::uint32_t crc, ConstBytes bytes) noexcept {
  static const CrcKernel kFastest = crc_kernels().back();
  return ~kFastest(~crc, bytes);
}

}  // namespace porpoise::fabric::eth
