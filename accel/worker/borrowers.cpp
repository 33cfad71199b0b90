#include "accel/worker/borrowers.hpp"

#include <fmt/core.h>

#include <fstream>

#include "control/files.hpp"

namespace porpoise::accel {
namespace {

constexpr unsigned kBorrowersVersion = 1;

}  // namespace

Borrowers load_borrowers(const std::filesystem::path& file) {
  Borrowers borrowers;
  std::ifstream in(file);
  unsigned version = 0;
  in >> version;
  for (std::pair<unsigned, uid_t> entry;
       version == kBorrowersVersion && in >> entry.first >> entry.second;) {
    borrowers.insert(entry);
  }
  return borrowers;
}

Result<> save_borrowers(const std::filesystem::path& file, const Borrowers& borrowers) {
  std::string text = fmt::format("{}\n", kBorrowersVersion);
  for (const auto& [device, user] : borrowers) {
    text += fmt::format("{} {}\n", device, user);
  }
  return control::replace_file(file, text, control::Secrecy::open, control::Durability::crash);
}

}  // namespace porpoise::accel
