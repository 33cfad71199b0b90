#include "networkmgr/store/journal.hpp"

#include <fcntl.h>

#include <sstream>

#include "control/files.hpp"
#include "control/json.hpp"
#include "control/log.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr std::uint64_t kJournalVersion = 1;
constexpr std::size_t kLargestJournal = std::size_t{64} << 20;

}  // namespace

Result<Journal> Journal::open(const std::filesystem::path& dir) {
  Journal journal(dir / kEventsFile);
  const auto contents = control::read_file(journal.file_, kLargestJournal);
  if (!contents && contents.error().code() != Errc::not_found) {
    return Failure(contents.error());
  }
  std::istringstream lines(contents.value_or(""));
  std::string line;
  std::getline(lines, line);
  if (const auto version = control::version_of(line); version && version != kJournalVersion) {
    return fail(Errc::version_mismatch,
                "{} has format version {}, and this release reads version {}; upgrade Porpoise",
                journal.file_.native(), *version, kJournalVersion);
  }
  while (std::getline(lines, line)) {
    if (proto::Event event; control::from_json(line, event) && event.sequence() != 0) {
      journal.keep(std::move(event));
    }
  }
  std::ignore = journal.rewrite();  // The next event tries again, and says why not.
  return journal;
}

void Journal::keep(proto::Event event) {
  events_.push_back(std::move(event));
  if (events_.size() > kMostKept) {
    events_.pop_front();
  }
}

Result<> Journal::rewrite() {
  std::string contents = fmt::format("{{\"version\":{}}}\n", kJournalVersion);
  for (const proto::Event& event : events_) {
    contents += control::to_json_text(event);
  }
  appender_.reset();
  TRY(control::replace_file(
      file_, contents, control::Secrecy::open,
      events_.empty() ? control::Durability::crash : control::Durability::power_loss));
  appender_.reset(::open(file_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  lines_in_file_ = events_.size();
  return appender_ ? Result<>() : fail_errno(errno, "open {}", file_.native());
}

void Journal::add(std::string_view kind, std::string_view text, std::string_view cause,
                  std::optional<std::uint32_t> node) {
  proto::Event event;
  event.set_sequence(events_.empty() ? 1 : events_.back().sequence() + 1);
  event.set_time_ms(std::chrono::system_clock::now().time_since_epoch() /
                    std::chrono::milliseconds(1));
  event.set_kind(std::string(kind));
  event.set_cause(std::string(cause));
  event.set_text(printable(text));
  if (node) {
    event.set_node(*node);
  }
  const bool is_bad = kind == "fault" || kind == "security" || kind == "script";
  (is_bad ? log_warning : log_info)(fmt::format("{}: {}", kind, event.text()));
  const std::string line = control::to_json_text(event);
  keep(std::move(event));
  const Result<> written = appender_ && ++lines_in_file_ < 2 * kMostKept
                               ? control::write_all(appender_.get(), line, file_)
                               : rewrite();
  if (!written) {
    appender_.reset();
    log_warning(written.error().message());
  }
}

proto::EventList Journal::list(const proto::EventsRequest& request) const {
  // A later one than we have was seen before a restore.
  const bool is_known = !events_.empty() && request.after() <= events_.back().sequence();
  const std::uint64_t after = is_known ? request.after() : 0;
  auto first = std::partition_point(events_.begin(), events_.end(), [after](const auto& event) {
    return event.sequence() <= after;
  });
  if (request.last() != 0 && events_.end() - first > request.last()) {
    first = events_.end() - request.last();
  }
  proto::EventList list;
  list.mutable_events()->Add(first, events_.end());
  return list;
}

std::string Journal::last_state() const {
  const auto last = std::find_if(events_.rbegin(), events_.rend(),
                                 [](const auto& event) { return event.kind() == "state"; });
  return last != events_.rend() ? last->cause() : "";
}

}  // namespace porpoise::networkmgr
