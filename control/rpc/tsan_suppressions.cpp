// The system's gRPC is not built with ThreadSanitizer, which so cannot see its locks.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): its name is fixed.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "race:libgrpc\n"
         "race:libgpr\n"
         "race:libabsl\n"
         "race:grpc::\n"
         "deadlock:libgrpc\n"
         "mutex:libgrpc\n";
}
