#include "sia/setup/lead/payload.hpp"

#include "control/files.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::sia {

std::string tarball_name() { return fmt::format("porpoise-{}.tar.gz", this_release()); }

Result<Payload> take_payload() {
  constexpr std::size_t kLargest = std::size_t{256} << 20;
  constexpr std::size_t kChecksumDigits = 64;
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) {
    return fail(Errc::system, "the installer needs /proc; mount it");
  }
  const std::filesystem::path folder = program.parent_path();
  Payload payload;
  payload.program = TRY(control::read_file(program, kLargest));
  payload.sources = TRY(control::read_file(folder / tarball_name(), kLargest));
  payload.checksum = TRY(control::read_file(folder / (tarball_name() + ".sha256"), kLargest))
                         .substr(0, kChecksumDigits);
  if (folder.filename().native().starts_with("porpoise-archive.")) {
    std::filesystem::remove_all(folder, error);
  }
  return payload;
}

}  // namespace porpoise::sia
