#include "sia/setup/lead/report.hpp"

#include <fcntl.h>

#include <array>

#include "control/files.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::sia {
namespace {

constexpr std::size_t kLongestLine = 4000;

std::string time_stamp() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::ignore = std::strftime(text.data(), text.size(), "%F %T ", ::localtime_r(&now, &parts));
  return text.data();
}

}  // namespace

Result<> Report::open_log(const std::string& file) {
  std::error_code ignored;
  log_file_ = std::filesystem::absolute(file.empty() ? "porpoise-setup.log" : file, ignored);
  log_.reset(::open(log_file_.c_str(),
                    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (file.empty() ? O_NOFOLLOW : 0),
                    0644));
  if (!log_ && file.empty()) {
    log_file_ = std::filesystem::temp_directory_path(ignored) / "porpoise-setup-XXXXXX.log";
    log_.reset(::mkostemps(log_file_.data(), sizeof ".log" - 1, O_CLOEXEC));
  }
  return log_ ? Result<>() : fail_errno(errno, "write the log {}", std::exchange(log_file_, ""));
}

void Report::write(std::FILE* screen, const std::string& lead_in, const std::string& text) {
  const std::string stamp = time_stamp();
  std::string shown;
  std::string logged;
  for (const std::string& line : split(replace_all(text, "\t", " "), "\r\n")) {
    const std::string safe = lead_in + printable(line, kLongestLine) + "\n";
    shown += safe;
    logged += stamp + safe;
  }
  const std::scoped_lock lock(mutex_);
  if (screen != nullptr) {
    std::ignore = std::fputs(shown.c_str(), screen);
    std::ignore = std::fflush(screen);
  }
  if (log_) {
    std::ignore = control::write_all(log_.get(), logged, log_file_);
  }
}

void Report::heading(const std::string& text) {
  std::ignore = std::fputs("\n", stdout);
  write(stdout, "== ", text);
}

void Report::say(const std::string& text) { write(stdout, "", text); }
void Report::complain(const std::string& text) { write(stderr, "", text); }

void Report::progress(const std::string& host, const std::string& text) {
  write(stdout, host + ": ", text);
}

void Report::detail(const std::string& host, const std::string& text) {
  write(nullptr, host + "| ", text);
}

void Report::note(const std::string& host, const std::string& text) {
  detail(host, text);
  const std::scoped_lock lock(mutex_);
  auto found = std::find_if(notes_.begin(), notes_.end(),
                            [&](const auto& note) { return note.first == text; });
  control::Words& hosts =
      found != notes_.end() ? found->second : notes_.emplace_back(text, control::Words()).second;
  if (!host.empty() && std::find(hosts.begin(), hosts.end(), host) == hosts.end()) {
    hosts.push_back(host);
  }
}

void Report::print_notes() {
  for (auto& [text, hosts] : std::exchange(notes_, {})) {
    std::sort(hosts.begin(), hosts.end());
    say(fmt::format("Note: {}{}{}.", join(hosts, ", "), hosts.empty() ? "" : ": ", text));
  }
}

}  // namespace porpoise::sia
