#include "control/json.hpp"

#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include "control/files.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::control {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

constexpr std::size_t kLargestStoredFile = std::size_t{64} << 20;
constexpr int kDeepest = 32;
constexpr int kMostValues = 200'000;

/// `index` counts only in a repeated field.
Json value_of(const Message& message, const FieldDescriptor* field, int index) {
  const google::protobuf::Reflection& in = *message.GetReflection();
#define GET(Type)                                                     \
  (field->is_repeated() ? in.GetRepeated##Type(message, field, index) \
                        : in.Get##Type(message, field))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return GET(Int32);
    case FieldDescriptor::CPPTYPE_INT64:
      return GET(Int64);
    case FieldDescriptor::CPPTYPE_UINT32:
      return GET(UInt32);
    case FieldDescriptor::CPPTYPE_UINT64:
      return GET(UInt64);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return GET(Double);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return GET(Float);
    case FieldDescriptor::CPPTYPE_BOOL:
      return GET(Bool);
    case FieldDescriptor::CPPTYPE_ENUM:
      return GET(Enum)->name();
    case FieldDescriptor::CPPTYPE_STRING:
      return GET(String);
    default:
      return to_json(GET(Message));
  }
#undef GET
}

Json values_of(const Message& message, const FieldDescriptor* field) {
  Json array = Json::array();
  for (int index = 0; index < message.GetReflection()->FieldSize(message, field); ++index) {
    array.push_back(value_of(message, field, index));
  }
  if (!field->is_map()) {
    return array;
  }
  std::map<std::string, Json> sorted;
  for (const Json& entry : array) {
    sorted[entry.value("key", "")] = entry.value("value", Json(0));
  }
  return sorted;
}

/// Keeps nothing but the version, so that a file of any shape takes little memory.
class Skimmer final : public Json::json_sax_t {
 public:
  std::optional<std::uint64_t> version;

  bool number_unsigned(std::uint64_t value) override {
    version = is_at_version_ ? value : version;
    return count();
  }
  bool key(std::string& name) override {
    is_at_version_ = depth_ == 1 && name == "version";
    return true;
  }
  bool start_object(std::size_t /*size*/) override { return ++depth_ <= kDeepest && count(); }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return end_object(); }
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(std::int64_t /*value*/) override { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool count() {
    is_at_version_ = false;
    return ++values_ <= kMostValues;
  }

  int depth_ = 0;
  int values_ = 0;
  bool is_at_version_ = false;
};

}  // namespace

std::optional<std::uint64_t> version_of(std::string_view text) {
  Skimmer skimmer;
  return Json::sax_parse(text, &skimmer) ? skimmer.version : std::nullopt;
}

Json to_json(const Message& message) {
  Json object = Json::object();
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int index = 0; index < type.field_count(); ++index) {
    const FieldDescriptor* const field = type.field(index);
    if (field->is_repeated()) {
      object[field->name()] = values_of(message, field);
    } else if (!field->has_presence() || message.GetReflection()->HasField(message, field)) {
      object[field->name()] = value_of(message, field, 0);
    }
  }
  return object;
}

std::string to_json_text(const Message& message, int indent) {
  return to_json(message).dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Result<> from_json(std::string_view text, Message& message) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status =
      google::protobuf::util::JsonStringToMessage({text.data(), text.size()}, &message, options);
  if (!status.ok()) {
    const std::string why(status.message());
    return fail(Errc::invalid_argument, "{}", printable(why.substr(0, why.find('\n')), 200));
  }
  return {};
}

Result<> load_versioned(const std::filesystem::path& file, std::uint32_t version,
                        Message& message) {
  const std::string contents = TRY(read_file(file, kLargestStoredFile));
  const std::optional<std::uint64_t> found = version_of(contents);
  if (!found) {
    return fail(Errc::invalid_argument,
                "{} is damaged, or is not the file that it should be: JSON with a version, and at "
                "most {} values nested {} deep",
                file.native(), kMostValues, kDeepest);
  }
  if (found != version) {
    return fail(Errc::version_mismatch,
                "{} has format version {}, and this release reads version {}; upgrade Porpoise",
                file.native(), *found, version);
  }
  const std::size_t start = contents.find('{');  // Behind any byte-order mark.
  if (const Result<> parsed = from_json(std::string_view(contents).substr(start), message);
      !parsed) {
    return fail(Errc::invalid_argument, "{} is damaged: {}", file.native(),
                parsed.error().message());
  }
  return {};
}

}  // namespace porpoise::control
