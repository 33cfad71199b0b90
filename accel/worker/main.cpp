// accel-worker RUNTIME_DIR NODE: started by the manager of a node that lends devices.
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "accel/worker/worker.hpp"
#include "control/files.hpp"
#include "control/log.hpp"
#include "control/signals.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/descriptor_limit.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::accel {
namespace {

namespace fs = std::filesystem;

/// Drivers load what they have compiled there, which /run usually forbids.
fs::path cache_dir_for(const fs::path& runtime_dir, NodeId node) {
  const std::string name = local::node_file(node, "accel-cache");
  if (struct statvfs volume{};
      ::statvfs(runtime_dir.c_str(), &volume) == 0 && (volume.f_flag & ST_NOEXEC) == 0) {
    return runtime_dir / name;
  }
  const char* const home = ::secure_getenv("HOME");
  return (::geteuid() != 0 && home != nullptr ? fs::path(home) / ".cache" : "/var/cache") /
         fmt::format("porpoise-{}-{}", control::sha256_hex(runtime_dir.native()).substr(0, 8),
                     name);
}

/// Other users' runners inherit what is left.
void keep_only_drivers_settings() {
  constexpr std::array kPrefixes{
      "PATH=", "LD_LIBRARY_PATH=", "OCL_", "OPENCL_", "CL_",  "POCL_", "CUDA_", "GPU_",  "HSA_",
      "ROCR_", "RUSTICL_",         "XCL_", "XILINX_", "XRT_", "ASAN_", "TSAN_", "UBSAN_"};
  std::vector<std::string> others;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view setting = *each;
    if (std::ranges::none_of(kPrefixes,
                             [&](const char* own) { return setting.starts_with(own); })) {
      others.emplace_back(setting.substr(0, setting.find('=')));
    }
  }
  for (const std::string& name : others) {
    ::unsetenv(name.c_str());
  }
}

Result<> serve(const Site& site) {
  const os::Fd signals = TRY(control::catch_signals({SIGTERM, SIGINT}));
  auto devices = Runner::find_devices(site);
  const Session session = TRY(Session::open({.node = site.node, .runtime_dir = site.runtime_dir}));
  Listener listener = TRY(Listener::create(
      session, local::kWorkerPort,
      {.permissions = Permissions::everyone(), .backlog = 1024, .max_message = kLargestInventory}));
  const auto loop = TRY(os::EventLoop::create());
  const auto on_signal = TRY(loop->watch(signals.get(), [&] { loop->stop(); }));
  Worker worker(*loop, site, std::move(devices), std::move(listener));
  loop->run();
  return {};
}

Result<> run(std::span<char*> words) {
  if (words.size() != 3) {
    return fail(Errc::invalid_argument, "the node manager starts this; use `porpoise accel lend`");
  }
  const NodeId node = TRY(parse_node_id(words[2]));
  start_log(fmt::format("node {} accel", number(node)));
  os::raise_descriptor_limit();
  const fs::path cache_dir = cache_dir_for(words[1], node);
  TRY(control::make_directory(cache_dir));
  ::chmod(cache_dir.c_str(), 0711);
  if (::geteuid() == 0) {
    keep_only_drivers_settings();
  }
  Result<> served = serve({words[1], node, cache_dir});
  std::error_code ignored;
  fs::remove_all(cache_dir, ignored);
  log_info("stopped");
  return served;
}

}  // namespace
}  // namespace porpoise::accel

int main(int argc, char** argv) {
  try {
    porpoise::must(porpoise::accel::run({argv, static_cast<std::size_t>(argc)}));
    return 0;
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "accel-worker: %s\n", error.what());
    return 1;
  }
}
