#include "sisci/os/failure.hpp"

#include <array>
#include <cerrno>
#include <system_error>

namespace porpoise {
namespace {

struct Diagnosis {
  Errc code;
  const char* cure;
};

Diagnosis diagnose(int error) {
  switch (error) {
    case EMFILE:
    case ETOOMANYREFS:
      return {Errc::limit_reached, "; raise the descriptor limit with `ulimit -n`"};
    case ENFILE:
      return {Errc::limit_reached, "; raise the sysctl fs.file-max"};
    case ENOMEM:
    case ENOSPC:
      return {Errc::out_of_memory, "; free some or ask for less"};
    case EACCES:
    case EPERM:
      return {Errc::permission_denied, ""};
    default:
      return {Errc::system, ""};
  }
}

}  // namespace

Failure vfail(Errc code, fmt::string_view text, fmt::format_args args) {
  return Failure(Error(code, fmt::vformat(text, args)));
}

Failure vfail_errno(int error, fmt::string_view action, fmt::format_args args) {
  const Diagnosis diagnosis = diagnose(error);
  return fail(diagnosis.code, "cannot {}: {}{}", fmt::vformat(action, args),
              std::generic_category().message(error), diagnosis.cure);
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  std::uint64_t scale = 1;
  for (; bytes / scale >= 1024; scale *= 1024) {
    ++unit;
  }
  if (bytes % scale == 0) {
    return fmt::format("{} {}", bytes / scale, kUnits.at(unit));
  }
  return fmt::format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(scale),
                     kUnits.at(unit));
}

Result<> check_range(std::size_t offset, std::size_t size, std::size_t limit,
                     std::string_view what) {
  if (offset > limit || size > limit - offset) {
    return fail(Errc::out_of_range,
                "{} bytes at offset {} reach past the end of {}, which has {} bytes; keep the "
                "range within that size",
                size, offset, what, limit);
  }
  return {};
}

}  // namespace porpoise
