// Between public handles and the objects behind them.
#pragma once

#include <porpoise/handle.hpp>

#include "sisci/os/failure.hpp"
#include "sisci/os/fork.hpp"

namespace porpoise::detail {

struct Handles {
  /// A handle whose end calls core->close(), if it has one. In a forked child its end does nothing.
  template <class Public, class Core, class... Rest>
  static Public own(std::shared_ptr<Core> core, Rest... rest) {
    return make<Public, true>(std::move(core), rest...);
  }

  /// A handle that only shares `core`, which may be null.
  template <class Public, class Core>
  static Public view(std::shared_ptr<Core> core) {
    return make<Public, false>(std::move(core));
  }

  /// Null for a handle that was moved from or inherited through fork.
  template <class Public>
  [[gnu::always_inline]] static auto* get(const Public& handle) noexcept {
    return handle.core_.process_ == os::process_generation ? handle.core_.core_.get() : nullptr;
  }

  template <class Public>
  static auto require(const Public& handle) -> Result<decltype(get(handle))> {
    if (auto* core = get(handle)) {
      return core;
    }
    return stale();
  }

  /// Calls `use` with the core. A stale handle gives an error, or else the type's default.
  template <class Public, class Use>
  [[gnu::always_inline]] static auto with(const Public& handle, Use use)
      -> decltype(use(*get(handle))) {
    using Outcome = decltype(use(*get(handle)));
    if (auto* core = get(handle)) [[likely]] {
      return use(*core);
    }
    if constexpr (std::is_convertible_v<Failure, Outcome>) {
      return stale();
    } else {
      return Outcome();
    }
  }

 private:
  [[gnu::cold]] static Failure stale() noexcept {
    return fail_fixed(Errc::invalid_state,
                      "this handle was moved from, or inherited through fork; a child must open "
                      "a session of its own");
  }

  template <class Public, bool kOwns, class Core, class... Rest>
  static Public make(std::shared_ptr<Core> core, Rest... rest) {
    Core* const raw = core.get();
    auto finish = [core = std::move(core), process = os::process_generation](Core*) mutable {
      if (process != os::process_generation) {
        os::abandon(std::move(core));
      } else if constexpr (kOwns && requires { core->close(); }) {
        static_cast<void>(core->close());
      }
      core.reset();
    };
    return Public({std::shared_ptr<Core>(raw, std::move(finish)), os::process_generation}, rest...);
  }
};

}  // namespace porpoise::detail
