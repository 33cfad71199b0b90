// The installer's record of an installation, its messages, and the hosts and prefix that it is
// given.
#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>

#include "sia/setup/agent/prefix.hpp"
#include "sia/setup/lead/options.hpp"
#include "sia/setup/protocol/wire.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/rig/files.hpp"

namespace porpoise::fuzz {
namespace {

void read_arguments(const std::string& text) {
  for (const sia::Address& address :
       sia::parse_addresses(text).value_or(std::vector<sia::Address>())) {
    const std::string words = address.user + address.host;
    insist(!address.host.starts_with('-') && !words.starts_with('-') &&
               words.find_first_of(" \n'\"$`;|&<>\\") == std::string::npos,
           "a host means nothing to ssh's options or a shell");
  }
  if (const auto prefix = sia::parse_prefix(text, false)) {
    insist(prefix->starts_with('/') && prefix->find_first_not_of('/') != std::string::npos &&
               sia::parse_prefix(*prefix, false).value_or("") == *prefix,
           "a prefix is a folder below the root, and reads back");
  }
}

void read_installers_file(Input input) {
  read_arguments(std::string(input.rest()));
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
  const auto framed = [](const std::string& body) {
    return fmt::format("{:08x}{}", body.size(), body);
  };
  // An array of impossible length, and arrays and strings that nest without end.
  return {sia::Json(record).dump(),
          framed(message),
          framed("\x9b" + std::string(8, '\xf0')),
          framed(std::string(200'000, '\x81')),
          framed(std::string(200'000, '\x7f')),
          "root@Alpha, [fd00::1]\r\n",
          "/opt/../x/"};
}

}  // namespace

Target installer() { return {"installer", read_installers_file, installers_files}; }

}  // namespace porpoise::fuzz
