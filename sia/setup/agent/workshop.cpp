#include "sia/setup/agent/workshop.hpp"

#include <sys/statvfs.h>

#include "control/files.hpp"
#include "sia/setup/protocol/wire.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

constexpr std::size_t kLargestFile = std::size_t{512} << 20;

// The lead may have gone, and the work must still be undone.
void tell(const char* kind, const std::string& text) {
  std::ignore = send_message(STDOUT_FILENO, {{kind, text}});
}

}  // namespace

void tell_progress(const std::string& text) { tell(said::kProgress, text); }
void tell_note(const std::string& text) { tell(said::kNote, text); }
void tell_detail(const std::string& text) { tell(said::kDetail, text); }

fs::path scratch_folder() {
  static const fs::path kFolder = fs::read_symlink("/proc/self/exe").parent_path();
  return kFolder;
}

Result<control::Outcome> attempt(control::Launch what, const control::Supervision& watch) {
  tell_detail("$ " + join(what.words, " "));
  control::Outcome outcome = TRY(control::run_program(std::move(what), watch));
  tell_detail(outcome.output + outcome.errors);
  return outcome;
}

Result<std::string> perform(std::string_view purpose, control::Launch what,
                            const control::Supervision& watch) {
  const auto outcome = attempt(std::move(what), watch);
  if (!outcome) {
    return fail(outcome.error().code(), "cannot {}: {}", purpose, outcome.error().message());
  }
  if (outcome->status == 0) {
    return outcome->output;
  }
  for (const std::string& line : split(outcome->errors + outcome->output, "\n")) {
    if (line.find("No space left on device") != std::string::npos) {
      return fail(Errc::out_of_memory, "cannot {}: {}", purpose, line);
    }
  }
  return fail(Errc::system, "cannot {}:\n{}", purpose, outcome->complaint());
}

control::Supervision until_the_lead_goes() { return {.lifeline = STDIN_FILENO}; }

bool succeeds(Words words) {
  const auto outcome = attempt({.words = std::move(words)});
  return outcome && outcome->status == 0;
}

Bytes contents_of(const fs::path& file) {
  return control::read_file(file, kLargestFile).value_or("");
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

Words names_in(const fs::path& folder) {
  Words names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

Result<> need_space(const fs::path& place, std::uint64_t bytes, std::string_view what) {
  fs::path present = place;
  while (!control::exists(present)) {
    present = present.parent_path();
  }
  struct statvfs disk {};
  if (::statvfs(present.c_str(), &disk) == 0 && disk.f_blocks != 0 &&
      disk.f_bavail * disk.f_frsize < bytes) {
    return fail(Errc::out_of_memory,
                "the disk is full: {} has {} free, and {} needs {}; free some space there",
                present.native(), size_text(disk.f_bavail * disk.f_frsize), what, size_text(bytes));
  }
  return {};
}

Result<> unpack(const Bytes& archive, const fs::path& folder) {
  const os::Fd input = TRY(control::make_capture());
  TRY(control::write_all(input.get(), archive, "to memory"));
  ::lseek(input.get(), 0, SEEK_SET);
  TRY(control::make_directory(folder));
  TRY(perform(
      fmt::format("unpack into {}", folder.native()),
      {.words = {"tar", "-xz", "--no-same-owner"}, .folder = folder, .input = input.get()}));
  return {};
}

bool has(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

void add_new(Words& words, const Words& more) {
  for (const std::string& word : more) {
    if (!has(words, word)) {
      words.push_back(word);
    }
  }
}

void Undo::run() {
  for (; !steps_.empty(); steps_.pop_back()) {
    try {
      must(steps_.back()());
    } catch (const std::exception& error) {
      tell_note(fmt::format("a step could not be undone: {}", error.what()));
    }
  }
}

}  // namespace porpoise::sia
