// What managers keep: one file of a good directory is replaced, and the directory opened.
#include <fstream>

#include "networkmgr/store/backup.hpp"
#include "networkmgr/store/journal.hpp"
#include "networkmgr/store/registry.hpp"
#include "nodemgr/assignment.hpp"
#include "nodemgr/broker/ledger.hpp"
#include "sisci/os/text.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/rig/files.hpp"

// Waiting for the disk would take nearly all the time.
extern "C" int fsync(int /*fd*/) { return 0; }
extern "C" int syncfs(int /*fd*/) noexcept { return 0; }

namespace porpoise::fuzz {
namespace {

namespace fs = std::filesystem;
using networkmgr::Journal;
using networkmgr::Registry;

constexpr const char* kNodeFolder = "nodes/node-4";

void open_registry(const fs::path& dir) {
  auto registry = Registry::open(dir);
  if (!registry) {
    return;
  }
  for (const NodeId node : registry->plan().nodes()) {
    insist(nodemgr::settings_for(registry->assignment(node), {}).has_value(),
           "each node of a state that opens can start");
  }
  std::ignore = registry->renew("");
}

void open_without_configuration(const fs::path& dir) {
  std::ofstream(dir / networkmgr::kConfigFile) << "[";
  open_registry(dir);
}

void open_journal(const fs::path& dir) {
  if (auto journal = Journal::open(dir)) {
    const std::size_t count = journal->list({}).events().size();
    std::ignore = journal->last_state();
    insist(must(Journal::open(dir)).list({}).events().size() == static_cast<int>(count),
           "a journal that was opened keeps its events");
  }
}

void open_backup(const fs::path& dir) {
  std::ignore = networkmgr::restore(dir / "backup", dir / "restored", false);
}

void open_assignments(const fs::path& dir) {
  if (const auto stored = nodemgr::load_assignments(dir / kNodeFolder)) {
    std::ignore = nodemgr::settings_for(stored->latest, {});
  }
}

void open_ledger(const fs::path& dir) {
  if (const auto ledger = sockets::Ledger::open(dir / "ledger")) {
    ++(*ledger)->demotions.back();
  }
}

struct Saved {
  const char* file;
  void (*open)(const fs::path& dir);
};

constexpr std::array kSaved{Saved{networkmgr::kStateFile, open_registry},
                            Saved{networkmgr::kStateFile, open_without_configuration},
                            Saved{networkmgr::kEventsFile, open_journal},
                            Saved{"backup", open_backup},
                            Saved{"nodes/node-4/node.json", open_assignments},
                            Saved{"nodes/node-4/assignment.json", open_assignments},
                            Saved{"ledger", open_ledger}};

struct GoodDirectory : test::TempDir {
  GoodDirectory() {
    must(Registry::create(
        path(),
        "version = 1\nmanager.address = 'a'\n[[node]]\nhost = 'a'\n[[node]]\nhost = 'b'\n"));
    must(Journal::open(path())).add("state", "all is well", "UP", 4);
    must(networkmgr::back_up(path(), path() / "backup"));
    must(nodemgr::save_assignment(path() / kNodeFolder,
                                  must(Registry::open(path())).assignment(NodeId{4})));
    open_ledger(path());
  }
};

const fs::path& good_directory() {
  static const GoodDirectory kGood;
  return kGood.path();
}

void open_saved(Input input) {
  const Saved& saved = kSaved.at(input.take() % kSaved.size());
  const test::TempDir dir;
  fs::copy(good_directory(), dir.path(), fs::copy_options::recursive);
  std::ofstream(dir.path() / saved.file) << input.rest();
  saved.open(dir.path());
}

Seeds saved_files() {
  Seeds seeds;
  for (const Saved& saved : kSaved) {
    seeds.push_back(static_cast<char>(seeds.size()) +
                    test::read_file(good_directory() / saved.file));
  }
  for (const char* id : {"6", "4", "65540"}) {
    seeds.push_back(replace_all(seeds[1], "\"node\": 8", std::string("\"node\": ") + id));
  }
  return seeds;
}

}  // namespace

Target saved_state() { return {"saved_state", open_saved, saved_files}; }

}  // namespace porpoise::fuzz
