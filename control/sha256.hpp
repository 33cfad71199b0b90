// SHA-256 digests, in lower-case hexadecimal.
#pragma once

#include <memory>
#include <string>

struct evp_md_ctx_st;

namespace porpoise::control {

class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  /// Once.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

std::string sha256_hex(std::string_view bytes);

}  // namespace porpoise::control
