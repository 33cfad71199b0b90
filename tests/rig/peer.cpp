#include "tests/rig/peer.hpp"

#include <grp.h>
#include <sys/prctl.h>

#include <csignal>

#include "tests/rig/syscall.hpp"

namespace porpoise::test {
namespace {

void become(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
  checked(::setgroups(groups.size(), groups.data()), "setgroups");
  checked(::setresgid(gid, gid, gid), "setresgid");
  checked(::setresuid(uid, uid, uid), "setresuid");
  // A change of user clears both of these; a program that the user had started would have them.
  checked(::prctl(PR_SET_DUMPABLE, 1), "prctl");
  checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
}

}  // namespace

Peer::Peer(const PeerOptions& options) : link_(std::make_shared<PeerLink>(options)) {
  // The peer changes its user once it is loaded, so the build tree need not be open to others.
  if (const auto& user = options.user) {
    call([](uid_t uid, gid_t gid, const std::vector<gid_t>& groups) { become(uid, gid, groups); },
         user->uid, user->gid, user->groups);
  }
}

}  // namespace porpoise::test
