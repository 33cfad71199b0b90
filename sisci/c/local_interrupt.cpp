// The functions on the receiving end of both kinds of interrupt.
#include <porpoise/interrupt.hpp>

#include "sisci/c/callback_thread.hpp"
#include "sisci/c/turns.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::c {
namespace {

constexpr unsigned kCreateFlags = SCI_FLAG_USE_CALLBACK | SCI_FLAG_FIXED_INTNO |
                                  SCI_FLAG_SHARED_INT | SCI_FLAG_COUNTING_INT | SCI_FLAG_BROADCAST |
                                  SCI_FLAG_CONDITIONAL_INTERRUPT;

// Programs keep numbers in an int or in 16 bits, and seldom fix one in this range.
constexpr std::uint32_t kFirstFreeNumber = 49152;
constexpr std::uint32_t kFreeNumbers = 16384;
constexpr int kNumberAttempts = 32;

template <Kind kItsKind, class ItsHandle, class ItsInterrupt>
struct Receiver : ObjectOf<kItsKind, ItsHandle> {
  using Source = ItsInterrupt;

  explicit Receiver(Source created) : source(std::move(created)) {}

  Result<> wind_down() override {
    callbacks.silence();
    return {};
  }
  void close() override {
    source.remove();
    callbacks.finish();
  }

  /// Runs `take` for one of the program's threads.
  template <class Take>
  [[gnu::always_inline]] Result<> await(unsigned timeout, Take take) {
    TRY(callbacks.require_none());
    return turns.take(timeout_of(timeout), take);
  }

  Source source;
  Turns turns;
  CallbackThread callbacks;
};

struct PlainReceiver final : Receiver<Kind::local_interrupt, sci_local_interrupt_t, Interrupt> {
  using Receiver::Receiver;

  [[gnu::always_inline]] Result<> take_one(const Timeout& timeout) {
    if (untaken == 0) {
      untaken = TRY(source.wait(timeout));
    }
    --untaken;
    return {};
  }

  bool deliver_one(sci_cb_interrupt_t callback, void* arg) {
    const Result<> taken = take_one(kForever);
    if (!taken) {
      return taken.error().code() != Errc::cancelled;
    }
    return callbacks.deliver([&] { return callback(arg, handle(), SCI_ERR_OK); });
  }

  std::uint64_t untaken = 0;
};

struct DataReceiver final
    : Receiver<Kind::local_data_interrupt, sci_local_data_interrupt_t, DataInterrupt> {
  using Receiver::Receiver;

  bool deliver_one(sci_cb_data_interrupt_t callback, void* arg) {
    alignas(std::max_align_t) std::array<std::byte, DataInterrupt::kMaxSize + 1> message;
    const auto received = source.wait(message);
    if (!received) {
      return received.error().code() != Errc::cancelled;
    }
    message.at(received->size) = {};  // Callbacks print messages as strings.
    return callbacks.deliver([&] {
      return callback(arg, handle(), message.data(), static_cast<unsigned>(received->size),
                      SCI_ERR_OK);
    });
  }
};

template <class Source>
Result<Source> create_with_free_number(const Node& node) {
  for (int attempt = 0; attempt < kNumberAttempts; ++attempt) {
    const auto offset = static_cast<std::uint32_t>(os::random_number() % kFreeNumbers);
    auto source =
        Source::create(node.session, InterruptId{kFirstFreeNumber + offset}, node.permissions);
    if (source || source.error().code() != Errc::id_in_use) {
      return source;
    }
  }
  return Source::create(node.session, kAnyId, node.permissions);
}

template <class T, class Callback>
Result<> create_receiver(sci_desc_t sd, typename T::Handle* handle, unsigned adapter, unsigned* id,
                         Callback callback, void* arg, unsigned flags) {
  using Source = typename T::Source;
  const auto descriptor = TRY(find<Descriptor>(sd));
  const Node& node = *descriptor->node;
  TRY(require_pointers(handle, id));
  TRY(node.adapter(adapter));
  if (has(flags, SCI_FLAG_CONDITIONAL_INTERRUPT)) {
    return refuse(SCI_ERR_FLAG_NOT_IMPLEMENTED, "there are no conditional interrupts");
  }
  const bool fixed = has(flags, SCI_FLAG_FIXED_INTNO);
  const auto made = std::make_shared<T>(
      TRY(fixed ? Source::create(node.session, InterruptId{*id}, node.permissions)
                : create_with_free_number<Source>(node)));
  if (!fixed) {  // A fixed number may be a constant.
    *id = number(made->source.id());
  }
  CallbackThread::Step step;
  if (wants_callback(flags, callback)) {
    step = [made, callback, arg] { return made->deliver_one(callback, arg); };
  }
  return publish(made, *descriptor, handle, std::move(step));
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCICreateInterrupt(sci_desc_t sd, sci_local_interrupt_t* interrupt, unsigned adapter,
                        unsigned* number, sci_cb_interrupt_t callback, void* callback_arg,
                        unsigned flags, sci_error_t* error) {
  Call(flags, kCreateFlags, error).run_whole([&] {
    return create_receiver<PlainReceiver>(sd, interrupt, adapter, number, callback, callback_arg,
                                          flags);
  });
}

void SCIRemoveInterrupt(sci_local_interrupt_t interrupt, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<PlainReceiver>(interrupt); });
}

void SCIWaitForInterrupt(sci_local_interrupt_t interrupt, unsigned timeout, unsigned flags,
                         sci_error_t* error) {
  Call(flags, 0, error).run([&] {
    return with<PlainReceiver>(interrupt, [&](PlainReceiver& own) {
      return own.await(timeout, [&](const Timeout& left) { return own.take_one(left); });
    });
  });
}

void SCICreateDataInterrupt(sci_desc_t sd, sci_local_data_interrupt_t* interrupt, unsigned adapter,
                            unsigned* number, sci_cb_data_interrupt_t callback, void* callback_arg,
                            unsigned flags, sci_error_t* error) {
  Call(flags, kCreateFlags, error).run_whole([&] {
    return create_receiver<DataReceiver>(sd, interrupt, adapter, number, callback, callback_arg,
                                         flags);
  });
}

void SCIRemoveDataInterrupt(sci_local_data_interrupt_t interrupt, unsigned flags,
                            sci_error_t* error) {
  Call(flags, 0, error).run_whole([&] { return release<DataReceiver>(interrupt); });
}

void SCIWaitForDataInterrupt(sci_local_data_interrupt_t interrupt, void* data, unsigned* length,
                             unsigned timeout, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run([&]() -> Result<> {
    TRY(require_pointers(length));
    TRY(*length != 0 ? require_pointers(data) : Result<>());
    return with<DataReceiver>(interrupt, [&](DataReceiver& own) {
      return own.await(timeout, [&](const Timeout& left) -> Result<> {
        const auto received = own.source.wait({static_cast<std::byte*>(data), *length}, left);
        if (!received) [[unlikely]] {
          return recode(received.error(), {{Errc::message_too_large, SCI_ERR_OVERFLOW}});
        }
        *length = static_cast<unsigned>(received->size);
        return {};
      });
    });
  });
}
