#include "supersockets/flow/ring.hpp"

#include <sys/socket.h>

#include "sisci/ring/checksum.hpp"

namespace porpoise::sockets::flow {
namespace {

/// The other end can write the word too, and must not be able to keep us here.
constexpr int kMostRaces = 100'000;

template <class Change>
Cursor change_cursor(Word& word, Change change) {
  Cursor now{word.load()};
  for (int races = 0; races < kMostRaces; ++races) {
    const Cursor next = change(now);
    if (next.bits == now.bits || word.compare_exchange_strong(now.bits, next.bits)) {
      return next;
    }
  }
  return now;
}

}  // namespace

std::uint64_t Ring::sum_of(std::uint64_t number, Tag tag, std::uint64_t position,
                           ConstBytes payload) noexcept {
  return ring::checksum(number, {tag.bits}, position, payload);
}

void Ring::barrier() const noexcept {
  fence();
  if (!coherent) {
    std::ignore = (is_readers ? writer->leaving : reader->leaving).load();
    os::device_fence();  // Later local loads must wait for the reply; pairs with the far fence().
  }
}

void Ring::stop(Reason reason) const noexcept {
  const auto first = static_cast<std::uint64_t>(is_leaving() ? leaving() : reason);
  // The reader's first: it must take what is in the ring before what follows through the kernel.
  reader->leaving.store(first);
  fence();  // pairs with the acquire in is_leaving()
  writer->leaving.store(first);
  barrier();  // pairs with the fence() in Writer::commit
}

Cursor Ring::seal() const noexcept {
  std::uint64_t end = 0;
  return change_cursor(reader->cursor, [&](Cursor now) {
    if (now.is_sealed()) {
      return now;
    }
    end = std::clamp(end, now.taken(), now.taken() + shape.cells());
    while (end - now.taken() < shape.cells() && find(end)) {
      ++end;
    }
    return Cursor{now.taken() << Cursor::kTakenShift | Cursor::kSealed | (end - now.taken())};
  });
}

Cursor Ring::give_back() const noexcept {
  seal();
  return change_cursor(reader->cursor, [](Cursor now) {
    return now.is_spent() ? now : Cursor{now.bits | Cursor::kReturned};
  });
}

void Ring::discard() const noexcept {
  seal();
  // They count as taken, or a writer that has raced with us would send its last one twice.
  change_cursor(reader->cursor, [](Cursor now) {
    const std::uint64_t end = now.taken() + now.left();
    return now.is_spent() ? now : Cursor{end << Cursor::kTakenShift | Cursor::kSealed};
  });
}

Resent Ring::resend(Cursor returned, int socket, const Endpoint& to) const noexcept {
  const auto [name, name_size] = to.name();
  const auto* const address = reinterpret_cast<const sockaddr*>(&name);
  const std::uint64_t left = is_sane(returned) ? returned.left() : 0;
  Resent resent;
  for (std::uint64_t number = returned.taken(); number != returned.taken() + left; ++number) {
    const auto datagram = find(number);
    if (datagram && ::sendto(socket, datagram->payload.data(), datagram->payload.size(),
                             MSG_DONTWAIT | MSG_NOSIGNAL, address, name_size) >= 0) {
      ++resent.datagrams;
      resent.bytes += datagram->payload.size();
    }
  }
  reader->resent.store(1);
  fence();  // Only sends it off.
  return resent;
}

bool Ring::claim_resending() const noexcept {
  const Cursor now = cursor();
  Resender expected = Resender::nobody_yet;
  return now.is_returned() && is_sane(now) &&
         writer->resender.compare_exchange_strong(expected, Resender::at_work);
}

void Ring::finish_resending(int socket, const Endpoint& to) const noexcept {
  const Resent resent = resend(cursor(), socket, to);
  writer->resent = resent.datagrams;
  writer->bytes_resent = resent.bytes;
}

}  // namespace porpoise::sockets::flow
