// Porpoise on this host: installing it step by step, going back, and removing it.
//
// The record lists a file before that is made, and is complete only after a commit. So after a
// crash, another run knows what is ours, and either finishes or removes it.
#pragma once

#include "sia/setup/agent/dkms.hpp"
#include "sia/setup/agent/prefix.hpp"
#include "sia/setup/agent/service.hpp"

namespace porpoise::sia {

class Installation {
 public:
  explicit Installation(const Survey& request);

  [[nodiscard]] const Prefix& prefix() const { return prefix_; }
  [[nodiscard]] const Dkms& dkms() const { return dkms_; }

  /// Takes the lock, and fills in what is installed.
  void examine(Facts& facts);

  Result<> stage(const Bundle& bundle);
  Result<> activate(const Activate& request);
  Result<Record> commit();
  /// To the last commit.
  void go_back();

  Result<> uninstall(bool purges);

 private:
  Result<> check_place();
  Result<> note_intent(const Activate& request);
  Result<> put_system_files();
  Result<> put_modules(const Activate& request);
  Result<> start_services(const Activate& request);
  Result<> start_service(const Service& service, bool restarts);
  Result<> remove_from_system();
  void purge() const;

  Survey request_;
  Prefix prefix_;
  Dkms dkms_;
  Service driver_loader_;
  Service node_manager_;
  Service ip_daemon_;
  Service network_manager_;
  Record committed_;
  Record record_;       ///< As on disk: all that may be there, old or new.
  Words staged_files_;  ///< None unless a release is staged, or has just been swapped in.
  bool is_active_ = false;
  Undo undo_;
};

}  // namespace porpoise::sia
