// The installer's record of an installation, and its messages.
#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>

#include "sia/setup/agent/prefix.hpp"
#include "sia/setup/wire.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/rig/files.hpp"

namespace porpoise::fuzz {
namespace {

void read_installers_file(Input input) {
  static const test::TempDir kPrefix;
  const auto file = kPrefix.path() / ".porpoise/installed.json";
  std::filesystem::create_directory(file.parent_path());
  std::ofstream(file) << input.rest();

  const sia::Prefix prefix(kPrefix.path());
  std::ignore = sia::receive_message(os::Fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC)).get());
  if (const auto record = prefix.read_record()) {
    must(prefix.write_record(*record));
    insist(sia::Json(must(prefix.read_record())) == sia::Json(*record), "a record reads back");
  }
}

Seeds installers_files() {
  sia::Record record;
  record.folders = {"/opt"};
  std::string message;
  sia::Json::to_cbor({{sia::said::kReply, record}}, message);
  return {sia::Json(record).dump(), fmt::format("{:08x}{}", message.size(), message)};
}

}  // namespace

Target installer() { return {"installer", read_installers_file, installers_files}; }

}  // namespace porpoise::fuzz
