// What the admin sees, and the log, which has that and every command's output too.
#pragma once

#include <mutex>

#include "control/process.hpp"

namespace porpoise::sia {

/// For any thread. Text may have several lines, and may come from a host.
class Report {
 public:
  /// Adds to `file`. With no name it tries this folder, and then the temporary one.
  Result<> open_log(const std::string& file);
  [[nodiscard]] const std::string& log_file() const { return log_file_; }

  void heading(const std::string& text);
  void say(const std::string& text);
  void complain(const std::string& text);

  void progress(const std::string& host, const std::string& text);
  void detail(const std::string& host, const std::string& text);

  /// Shown by print_notes(), once for all hosts that have the same one.
  void note(const std::string& host, const std::string& text);
  void print_notes();

 private:
  void write(std::FILE* screen, const std::string& lead_in, const std::string& text);

  std::mutex mutex_;
  os::Fd log_;
  std::string log_file_;
  std::vector<std::pair<std::string, control::Words>> notes_;
};

}  // namespace porpoise::sia
