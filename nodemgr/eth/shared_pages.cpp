#include "nodemgr/eth/shared_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "nodemgr/base/table_file.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::nodemgr::eth {
namespace {

using fabric::eth::Counters;
using fabric::eth::Encapsulation;
using fabric::eth::Standings;

Result<os::Memory> make_counters() {
  // Sealed, so that no program can shrink it under the others.
  os::Fd fd(::memfd_create("porpoise-eth", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd || ::fallocate(fd.get(), 0, 0, static_cast<off_t>(os::page_size())) != 0 ||
      ::fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return fail_errno(errno, "make the counters of an eth adapter");
  }
  return os::Memory{.fd = os::share(std::move(fd)), .size = sizeof(Counters)};
}

}  // namespace

Result<SharedPages> SharedPages::open(const std::filesystem::path& peers_dir, local::Far self) {
  // A file, so that programs which outlive this manager see what its successor writes.
  auto file = peers_dir / local::node_file(self.node, fmt::format("eth{}", number(self.adapter)));
  TRY(open_table(file, Standings::kBytes, O_RDWR));
  os::Memory standings = TRY(open_table(file, Standings::kBytes, O_RDONLY));
  os::Memory counters = TRY(make_counters());
  os::Region mapped = TRY(os::Region::map(counters, {.size = counters.size}));
  return SharedPages(std::move(file), std::move(standings), std::move(counters), std::move(mapped));
}

Result<Standings> SharedPages::map_standings() const {
  const os::Memory writable = TRY(open_table(file_, Standings::kBytes, O_RDWR));
  return Standings(TRY(os::Region::map(writable, {.size = writable.size})));
}

void SharedPages::add_to(fabric::eth::Details& details) const {
  details.standings = standings_for_programs_;
  details.presence = open_table(file_, Standings::kBytes, O_RDONLY).value_or(os::Memory{}).fd;
  details.counters = counters_for_programs_;
}

void SharedPages::add_to(local::AdapterStatus& status) const {
  const auto read = [](std::uint64_t& count) {
    return std::atomic_ref(count).load(std::memory_order_relaxed);
  };
  Counters& page = counters();
  status.frames = {{"sent_raw", read(page.sent[number(Encapsulation::raw)])},
                   {"sent_udp", read(page.sent[number(Encapsulation::udp)])},
                   {"received_raw", read(page.received[number(Encapsulation::raw)])},
                   {"received_udp", read(page.received[number(Encapsulation::udp)])},
                   {"resent", read(page.resent)}};
  for (std::size_t cause = 0; cause < page.dropped.size(); ++cause) {
    status.drops.push_back(
        {std::string(fabric::eth::kDropNames[cause]), read(page.dropped[cause])});
  }
}

}  // namespace porpoise::nodemgr::eth
