// The system's gRPC and OpenSSL are not built with ThreadSanitizer, so it cannot see their locks.
// Every library that uses gRPC has a copy of this, so it is weak.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): its name is fixed.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "race:libgrpc\n"
         "race:libgpr\n"
         "race:libabsl\n"
         "race:libssl\n"
         "race:libcrypto\n"
         "race:_dl_deallocate_tls\n"  // Nor glibc's lock on the stacks of detached threads.
         "race:grpc::\n"
         "deadlock:libgrpc\n"
         "mutex:libgrpc\n";
}
