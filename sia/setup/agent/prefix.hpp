// The folder that Porpoise is installed in. Its subfolder .porpoise marks it as ours, and holds the
// record, the lock, and the release that is coming or going.
#pragma once

#include "sia/setup/agent/workshop.hpp"

namespace porpoise::sia {

class Prefix {
 public:
  explicit Prefix(fs::path path) : path_(std::move(path)) {}

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path porpoise() const { return path_ / "bin/porpoise"; }
  [[nodiscard]] bool is_ours() const { return is_there(own_folder()); }

  /// Waits a while for another installer, which may be undoing its work.
  Result<> lock();

  /// Fails if it holds another's files, or a record that cannot be read.
  [[nodiscard]] Result<Record> read_record() const;
  [[nodiscard]] Result<> write_record(const Record& record) const;

  /// Makes it ours, and adds the folders that this takes to `record`.
  Result<> claim(Record& record);

  /// Unpacks a release where it disturbs nothing, and returns its files.
  [[nodiscard]] Result<Words> stage(const Bundle& bundle) const;

  /// Exchanges each top folder for the staged one, which gets links to the files that are not
  /// among `own_files`. Programs that are running keep what they have open.
  Result<> swap_in(const Words& own_files, Undo& undo) const;

  /// Drops what was staged, or swapped out.
  void clear_stage() const;

  /// Removes the record's files and folders, and no others.
  void vacate(const Record& record);

 private:
  [[nodiscard]] fs::path own_folder() const { return path_ / ".porpoise"; }
  [[nodiscard]] fs::path stage_folder() const { return own_folder() / "stage"; }
  [[nodiscard]] Result<> carry_over(const std::string& top, const Words& own_files) const;

  fs::path path_;
  os::Fd lock_;
};

/// The ancestors of `path` that do not exist yet, parents first.
Words missing_folders_above(const fs::path& path);

/// Those that are empty.
void remove_folders(const Words& parents_first);

}  // namespace porpoise::sia
