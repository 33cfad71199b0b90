#include "sisci/segment/adopted_memory.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <list>
#include <mutex>

#include "sisci/os/address_space.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/standstill.hpp"

namespace porpoise::detail {
namespace {

Bytes pages_around(Bytes range) {
  const std::size_t lead = os::address_of(range.data()) % os::page_size();
  return {range.data() - lead, os::round_up_to_pages(lead + range.size())};
}

const char* objection_to(Bytes pages) {
  const std::vector<os::Area> areas = os::areas_of(pages);
  if (areas.empty()) {
    return "it is not all mapped";
  }
  for (const os::Area& area : areas) {
    if (area.name == "[stack]" || os::is_on_own_stack(pages)) {
      return "it is on a stack";
    }
    if (area.mode.ends_with('s')) {
      return "it is a shared mapping, or one of its pages is attached already";
    }
    if (!area.mode.starts_with("rw")) {
      return "it is not writable";
    }
  }
  return nullptr;
}

/// Pages of the program's that a segment's memory stands in for.
struct Loan {
  Bytes pages;
  ino_t inode = 0;
  const AdoptedMemory* owner = nullptr;  ///< Null once they are due to be returned.
  bool has_neighbours = false;
  bool stood_at_fork = false;

  /// False if the program has unmapped them meanwhile.
  [[nodiscard]] bool stands() const {
    const std::vector<os::Area> areas = os::areas_of(pages);
    return !areas.empty() && std::all_of(areas.begin(), areas.end(), [&](const os::Area& area) {
      return area.inode == inode && area.mode.starts_with('r');
    });
  }

  /// False if that must wait for a quieter moment, or for memory.
  [[nodiscard]] bool make_private() const {
    if (!stands()) {
      return true;
    }
    auto copy = os::Region::anonymous(pages.size(), os::Residency::prefaulted);
    if (!copy) {
      return false;
    }
    const os::Standstill standstill(pages);
    return (standstill.reached() || !has_neighbours) && os::replace_keeping_content(pages, *copy);
  }
};

class Loans {
 public:
  static Loans& all() {
    // Never destroyed, since segments may outlive exit handlers.
    static auto* const kLoans = new Loans;
    return *kLoans;
  }

  Result<> lend(const AdoptedMemory& owner, Bytes range, os::Region stand_in, ino_t inode) {
    const std::lock_guard lock(mutex_);
    const Bytes pages = pages_around(range);
    TRY(swap_in(pages, stand_in, range.size() != pages.size()));
    const std::size_t head = range.data() != pages.data() ? os::page_size() : 0;
    const std::size_t tail =
        range.end() != pages.end() && head != pages.size() ? os::page_size() : 0;
    const auto note = [&](Bytes part, bool has_neighbours) {
      if (!part.empty()) {
        loans_.push_back({part, inode, &owner, has_neighbours});
      }
    };
    note(pages.first(head), true);
    note(pages.subspan(head, pages.size() - head - tail), false);
    note(pages.last(tail), true);
    return {};
  }

  /// Returns the pages of `owner`, and any that could not be returned before.
  void settle(const AdoptedMemory* owner) {
    const std::lock_guard lock(mutex_);
    loans_.remove_if([owner](Loan& loan) {
      loan.owner = loan.owner == owner ? nullptr : loan.owner;
      return loan.owner == nullptr && loan.make_private();
    });
  }

  // The child makes its own copies, since a neighbour may be the allocator's and change until the
  // fork. The parent waits for that, so that its later stores stay out.

  void prepare_fork() {
    mutex_.lock();
    for (Loan& loan : loans_) {
      loan.stood_at_fork = loan.stands();
    }
    if (std::array<int, 2> ends{}; !loans_.empty() && ::pipe2(ends.data(), O_CLOEXEC) == 0) {
      child_is_done_ = os::Fd(ends[0]);
      child_is_busy_ = os::Fd(ends[1]);
    }
  }

  void finish_fork_in_child() {
    const os::NoCancellation whole;
    // Until this loop ends, a store to the heap could land in the parent.
    for (const Loan& loan : loans_) {
      if (auto copy = os::Region::anonymous(loan.pages.size()); copy && loan.stood_at_fork) {
        os::replace_keeping_content(loan.pages, *copy);
      }
    }
    loans_.clear();
    child_is_busy_.reset();
    child_is_done_.reset();
    mutex_.unlock();
  }

  void finish_fork_in_parent() {
    if (child_is_done_) {
      const os::NoCancellation whole;
      // The child may still see this object's page, so it changes only afterwards.
      ::close(child_is_busy_.get());
      char nothing = 0;
      TEMP_FAILURE_RETRY(::read(child_is_done_.get(), &nothing, 1));
      child_is_busy_.release();
      child_is_done_.reset();
    }
    mutex_.unlock();
  }

 private:
  static Result<> swap_in(Bytes pages, os::Region& stand_in, bool has_neighbours) {
    int error = EBUSY;
    if (const os::Standstill standstill(pages); standstill.reached() || !has_neighbours) {
      if (os::replace_keeping_content(pages, stand_in)) {
        return {};
      }
      error = errno;
    }
    if (error != EBUSY) {
      return fail_errno(error, "move {} of pages", size_text(pages.size()));
    }
    return fail(Errc::not_supported,
                "cannot attach part of a page while other threads run, unless userfaultfd is "
                "allowed; use whole {}-byte pages from aligned_alloc or a private mmap",
                os::page_size());
  }

  std::mutex mutex_;
  std::list<Loan> loans_;
  os::Fd child_is_done_;
  os::Fd child_is_busy_;
};

// At load, so that in a child it runs before any handler that might write the shared pages.
[[gnu::constructor]] void watch_forks_for_loans() {
  ::pthread_atfork([] { Loans::all().prepare_fork(); },
                   [] { Loans::all().finish_fork_in_parent(); },
                   [] { Loans::all().finish_fork_in_child(); });
}

}  // namespace

Result<Bytes> AdoptedMemory::pages_of(Bytes range, PartialPages partial) {
  Loans::all().settle(nullptr);
  const char* objection = nullptr;
  if (range.empty() || range.size() > PTRDIFF_MAX) {
    objection = "that is no size for memory";
  } else if (partial == PartialPages::refuse && pages_around(range).size() != range.size()) {
    objection = "it is not whole pages, so its neighbours would be exposed too";
  } else {
    objection = objection_to(pages_around(range));
  }
  if (objection != nullptr) {
    return fail(Errc::invalid_argument,
                "cannot attach the {} bytes at {:#x}: {}; use whole {}-byte pages from "
                "aligned_alloc or a private mmap",
                range.size(), os::address_of(range.data()), objection, os::page_size());
  }
  return pages_around(range);
}

Result<std::unique_ptr<AdoptedMemory>> AdoptedMemory::adopt(Bytes range, const os::Memory& memory,
                                                            os::Residency residency) {
  struct stat status {};
  if (::fstat(memory.fd->get(), &status) != 0) {
    return fail_errno(errno, "examine a segment's memory");
  }
  const os::MapRequest all{.size = pages_around(range).size(),
                           .residency = std::max(residency, os::Residency::prefaulted)};
  os::Region stand_in = TRY(os::Region::map(memory, all));
  auto adopted = std::make_unique<AdoptedMemory>();
  TRY(Loans::all().lend(*adopted, range, std::move(stand_in), status.st_ino));
  return adopted;
}

AdoptedMemory::~AdoptedMemory() { Loans::all().settle(this); }

}  // namespace porpoise::detail
