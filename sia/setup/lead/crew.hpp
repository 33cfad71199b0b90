// The hosts of one run, and what is known of them.
#pragma once

#include <deque>

#include "sia/setup/lead/host.hpp"

namespace porpoise::sia {

class Crew {
 public:
  Crew(const Options& asked, const Payload& unpacked, Report& to)
      : options(asked), payload(unpacked), report(to), doorman_(asked, unpacked) {}

  /// Logs in to each host that the options name, and surveys it. Changes nothing.
  Result<> assemble();

  /// The frontend first, and then the nodes.
  [[nodiscard]] Hosts targets() const;
  [[nodiscard]] const Hosts& nodes() const { return nodes_; }
  /// Either may be null.
  [[nodiscard]] Host* frontend() const { return frontend_; }
  [[nodiscard]] Host* build_host() const { return build_host_; }

  /// Shows the plan. Returns false for a dry run, and fails if the admin says no.
  Result<bool> agree_on(const Words& plan, bool is_destructive = false);

  /// From now on the host keeps what was done.
  static Result<> commit(Host& host);

  /// Lets all hosts undo what was not committed, and shows what each has now.
  void disband();

  const Options& options;
  const Payload& payload;
  Report& report;

 private:
  Host* host_at(const Address& address);
  Result<> survey_newcomers();
  Result<> check_distinct() const;
  void add_members_of_frontend();
  Result<> settle_roles();
  void show_survey();
  void show_summary();

  Doorman doorman_;
  std::deque<Host> hosts_;
  Hosts nodes_;
  Host* frontend_ = nullptr;
  Host* build_host_ = nullptr;
  bool has_begun_ = false;
};

/// Such as "alpha, beta".
std::string names_of(const Hosts& hosts);

Hosts those_of(Hosts hosts, const std::function<bool(const Host&)>& fits);

}  // namespace porpoise::sia
