// The events, in a file with a line of JSON for each.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <porpoise/error.hpp>

#include "proto/network.pb.h"
#include "sisci/os/fd.hpp"

namespace porpoise::networkmgr {

constexpr const char* kEventsFile = "events.jsonl";

class Journal {
 public:
  static constexpr std::size_t kMostKept = 10'000;

  /// A line that a crash has cut short is dropped.
  static Result<Journal> open(const std::filesystem::path& dir);

  /// It is logged too. If the disk is full, it is kept in memory until the file can be written.
  void add(std::string_view kind, std::string_view text, std::string_view cause = {},
           std::optional<std::uint32_t> node = {});

  [[nodiscard]] proto::EventList list(const proto::EventsRequest& request) const;

  /// Empty if none has been recorded.
  [[nodiscard]] std::string last_state() const;

 private:
  explicit Journal(std::filesystem::path file) : file_(std::move(file)) {}

  void keep(proto::Event event);
  Result<> rewrite();

  std::filesystem::path file_;
  os::Fd appender_;  // Closed after a failure.
  std::size_t lines_in_file_ = 0;
  std::deque<proto::Event> events_;
};

}  // namespace porpoise::networkmgr
