#include "bench/sci/library.hpp"

#include <cerrno>
#include <cstdlib>

#include "bench/sci/call.hpp"
#include "sisci/os/thread.hpp"

namespace porpoise::bench::sci {
namespace {

const char* wait_setting(const SessionOptions& options) {
  if (options.real_time) {
    return "spin";
  }
  return options.max_spin.count() == 0 ? "sleep" : "adaptive";
}

Result<> set_variable(const char* name, const std::string& value) {
  if (!value.empty() && ::setenv(name, value.c_str(), 1) != 0) {
    return fail_errno(errno, "set {}", name);
  }
  return {};
}

Result<> move_to(const cpu_set_t& cpus) {
  if (::sched_setaffinity(0, sizeof cpus, &cpus) != 0) {
    return fail_errno(errno, "choose the CPUs of the C API's threads");
  }
  return {};
}

}  // namespace

Result<Library> Library::initialize(const SessionOptions& options) {
  TRY(set_variable("PORPOISE_RUNTIME_DIR", options.runtime_dir));
  TRY(set_variable("PORPOISE_NODE", std::to_string(number(options.node.value()))));
  TRY(set_variable("PORPOISE_SISCI_WAIT", wait_setting(options)));
  // The library's threads get the CPUs that the caller of SCIInitialize() has.
  const cpu_set_t own_cpus = TRY(os::cpu_set_of({}));
  const cpu_set_t library_cpus = TRY(os::cpu_set_of(options.library_cpus));
  TRY(move_to(library_cpus));
  auto library = SCI_CALL(SCIInitialize, kNoFlags).map([] { return Library(); });
  TRY(move_to(own_cpus));
  return library;
}

Library::~Library() {
  if (owned_) {
    SCITerminate();
  }
}

}  // namespace porpoise::bench::sci
