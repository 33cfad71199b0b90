// What all of an agent's work shares: its line to the lead, its scratch folder, and its way back.
#pragma once

#include "sia/setup/protocol/messages.hpp"

namespace porpoise::sia {

namespace fs = std::filesystem;

void tell_progress(const std::string& text);
void tell_note(const std::string& text);
void tell_detail(const std::string& text);

/// It goes when the agent ends. Programs can run from it.
fs::path scratch_folder();

/// Runs a program to its end, even if the lead goes, and logs what it says.
Result<control::Outcome> attempt(control::Launch what, const control::Supervision& watch = {});

/// Returns its output. If it fails, the error is "cannot PURPOSE", and its last words.
Result<std::string> perform(std::string_view purpose, control::Launch what,
                            const control::Supervision& watch = {});

/// For long work that changes only the scratch folder, and can be cut short.
control::Supervision until_the_lead_goes();

bool succeeds(Words words);

/// Empty if it cannot be read.
Bytes contents_of(const fs::path& file);

/// Even a link that leads nowhere.
bool is_there(const fs::path& path);

/// Sorted. None if it is no folder.
Words names_in(const fs::path& folder);

/// `what` is for the error.
Result<> need_space(const fs::path& place, std::uint64_t bytes, std::string_view what);

Result<> unpack(const Bytes& archive, const fs::path& folder);

bool has(const Words& words, std::string_view word);
void add_new(Words& words, const Words& more);

/// The steps that undo what has been done since the last commit.
class Undo {
 public:
  using Step = std::function<Result<>()>;

  void add(Step step) { steps_.push_back(std::move(step)); }
  void add_infallible(std::function<void()> step) {
    add([step = std::move(step)] {
      step();
      return Result<>();
    });
  }
  void forget() { steps_.clear(); }

  /// Last first. A step that fails is noted, and does not stop the others.
  void run();

 private:
  std::vector<Step> steps_;
};

}  // namespace porpoise::sia
