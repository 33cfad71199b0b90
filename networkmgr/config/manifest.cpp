#include "networkmgr/config/manifest.hpp"

#include <charconv>

#include "networkmgr/config/values.hpp"

namespace porpoise::networkmgr {
namespace {

using accel::Flow;
using accel::Kernel;
using accel::Parameter;
using accel::Product;
using accel::Type;

constexpr std::size_t kLongestPackageName = 100;
constexpr std::size_t kLongestVersion = 32;
constexpr std::size_t kLongestIdentifier = 64;
constexpr std::size_t kMostDimensions = 3;
constexpr std::size_t kMostFactors = 8;
constexpr double kLongestTimeLimit = 7 * 86'400;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kWordLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::array<std::string_view, 3> kAccessNames{"read", "write", "read_write"};
constexpr std::array<std::string_view, 4> kDeviceTypes{"cpu", "gpu", "accelerator", "custom"};

bool is_made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

bool is_identifier(std::string_view text) {
  return is_made_of(text, kWordLetters) && !is_made_of(text.substr(0, 1), kDigits) &&
         text.size() <= kLongestIdentifier;
}

bool is_dotted(const std::string& text, std::string_view letters) {
  const std::vector<std::string> parts = split(text, ".");
  return !parts.empty() && join(parts, ".") == text &&
         std::ranges::all_of(parts, [&](const auto& part) { return is_made_of(part, letters); });
}

Result<std::string> as_identifier(const toml::node& node) {
  std::string text = TRY(as_text(node));
  if (!is_identifier(text)) {
    return fail(Errc::invalid_argument, "write a name as C has them, of at most {} letters",
                kLongestIdentifier);
  }
  return text;
}

Result<std::string> as_package_name(const toml::node& node) {
  std::string text = TRY(as_line(node, kLongestPackageName));
  if (!is_dotted(text, std::string(kWordLetters) + "-") || text.find('.') == std::string::npos) {
    return fail(Errc::invalid_argument,
                "write a reverse-DNS name, such as \"com.example.math\", of letters, digits, _ "
                "and -");
  }
  return text;
}

Result<std::string> as_package_version(const toml::node& node) {
  std::string text = TRY(as_line(node, kLongestVersion));
  if (!is_dotted(text, kDigits)) {
    return fail(Errc::invalid_argument, "write numbers with dots between, such as \"1.2.0\"");
  }
  return text;
}

Result<std::string> as_digest(const toml::node& node) {
  std::string text = lower_case(TRY(as_text(node)));
  if (text.size() != 64 || !is_made_of(text, "0123456789abcdef")) {
    return fail(Errc::invalid_argument, "write the 64 digits that sha256sum prints for the code");
  }
  return text;
}

Result<std::string> as_device_type(const toml::node& node) {
  return std::string(kDeviceTypes.at(TRY(as_keyword<std::size_t>(kDeviceTypes)(node))));
}

Result<std::uint32_t> as_time_limit(const toml::node& node) {
  const double seconds = node.value_or(0.0);
  if (seconds >= 0.001 && seconds <= kLongestTimeLimit) {
    return static_cast<std::uint32_t>(seconds * 1000);
  }
  return fail(Errc::invalid_argument, "write seconds as a number, from 0.001 to {}",
              kLongestTimeLimit);
}

Result<> multiply(Product& product, const std::string& factor, const Kernel& kernel) {
  if (std::uint32_t number = 0; is_made_of(factor, kDigits)) {
    if (std::from_chars(factor.data(), factor.data() + factor.size(), number).ec != std::errc() ||
        (product.constant *= number) > UINT32_MAX) {
      return fail(Errc::invalid_argument, "its numbers come to more than {}", UINT32_MAX);
    }
    return {};
  }
  const auto found = std::ranges::find(kernel.parameters, factor, &Parameter::name);
  if (found == kernel.parameters.end()) {
    return fail(Errc::invalid_argument, "the kernel has no argument '{}'",
                printable(factor, kLongestIdentifier));
  }
  if (!found->is_array() && found->type.kind != Type::Kind::signed_integer &&
      found->type.kind != Type::Kind::unsigned_integer) {
    return fail(Errc::invalid_argument, "'{}' is neither an integer nor an array", factor);
  }
  product.arguments.push_back(static_cast<std::uint8_t>(found - kernel.parameters.begin()));
  return {};
}

Result<Product> as_product(const toml::node& node, const Kernel& kernel) {
  const std::string text = node.is_integer()
                               ? std::to_string(TRY(as_number<std::uint32_t>(0, UINT32_MAX)(node)))
                               : TRY(as_text(node));
  const std::vector<std::string> factors = split(text, "* ");
  if (std::ssize(factors) != std::ranges::count(text, '*') + 1 || factors.size() > kMostFactors ||
      split(text, "*").size() != factors.size()) {
    return fail(Errc::invalid_argument,
                "write up to {} numbers or arguments with * between, such as \"rows * 3\"",
                kMostFactors);
  }
  Product product;
  for (const std::string& factor : factors) {
    TRY(multiply(product, factor, kernel));
  }
  return product;
}

/// One value, or a list with one for each dimension.
template <class Value, class Parse>
Result<std::vector<Value>> as_dimensions(const toml::node& node, Parse parse) {
  const toml::array* const list = node.as_array();
  if (list == nullptr) {
    return std::vector<Value>(1, TRY(parse(node)));
  }
  if (list->empty() || list->size() > kMostDimensions) {
    return fail(Errc::invalid_argument, "there may be 1 to {} dimensions", kMostDimensions);
  }
  std::vector<Value> values;
  for (const toml::node& each : *list) {
    values.push_back(TRY(parse(each)));
  }
  return values;
}

/// What an argument's `type`, `size` and `access` say together.
Result<> settle_type(Parameter& parameter, const std::string& text,
                     std::optional<std::uint32_t> size, std::optional<std::size_t> access) {
  const std::vector<std::string> words = split(text, "* ");
  const auto stars = std::ranges::count(text, '*');
  if (words.size() != 1 || !is_identifier(words[0]) || stars > 1) {
    return fail(Errc::invalid_argument,
                "give it a type of one word, such as \"uint\", or \"float*\" for an array");
  }
  parameter.type_name = words[0];
  const std::optional<Type> number = accel::type_named(parameter.type_name);
  if (number.has_value() == size.has_value()) {
    return fail(Errc::invalid_argument,
                "give a size in bytes to any type but char, short, int, long, their forms with u, "
                "float and double, and none to those");
  }
  parameter.type = number.value_or(Type{Type::Kind::record, size.value_or(0)});
  if ((stars == 1) != access.has_value()) {
    return fail(Errc::invalid_argument,
                "give an access of \"read\", \"write\" or \"read_write\" to an array, whose type "
                "ends in *, and none to a scalar");
  }
  parameter.flow = access ? static_cast<Flow>(*access + 1) : Flow::scalar;
  if (!access && parameter.type.size > accel::kLargestScalar) {
    return fail(Errc::invalid_argument, "a scalar has at most {} bytes; make it an array",
                accel::kLargestScalar);
  }
  return {};
}

class ManifestReader {
 public:
  explicit ManifestReader(const std::string& file) : mistakes_(file) {}

  Result<accel::Manifest> read(std::string_view text) {
    const std::optional<toml::table> root = parse_toml(text, mistakes_);
    if (root && has_version(*root, "format", accel::kManifestVersion, mistakes_)) {
      read_root(*root);
    }
    TRY(mistakes_.verdict());
    return std::move(manifest_);
  }

 private:
  void require(const toml::table& table, std::string_view key, std::string_view example) {
    if (!table.contains(key)) {
      mistakes_.add(line_of(table),
                    fmt::format("{0} is missing; add one like {0} = {1}", key, example));
    }
  }

  template <class Named>
  void add_named(std::vector<Named>& all, Named next, const toml::table& table) {
    if (!next.name.empty() && std::ranges::count(all, next.name, &Named::name) != 0) {
      mistakes_.add(line_of(table), fmt::format("'{}' is there twice; rename one", next.name));
    }
    all.push_back(std::move(next));
  }

  void read_root(const toml::table& root) {
    const auto as_long_line = [](const toml::node& node) { return as_line(node, 1000); };
    TableReader top(&root, "the top of the file", mistakes_);
    top.find("format");
    require(root, "name", "\"com.example.math\"");
    top.read("name", manifest_.name, as_package_name);
    require(root, "version", "\"1.0.0\"");
    top.read("version", manifest_.version, as_package_version);
    top.read("description", manifest_.description, as_long_line);
    top.read("source", manifest_.file, as_long_line);
    top.read("binary", manifest_.file, as_long_line);
    manifest_.is_binary = root.contains("binary");
    if (root.contains("source") == manifest_.is_binary) {
      mistakes_.add(1, "name the code's file as either source = \"FILE\" or binary = \"FILE\"");
    }
    top.read("sha256", manifest_.sha256, as_digest);
    top.read("options", manifest_.options, as_long_line);
    read_devices(top.table("device"));
    if (manifest_.is_binary && !root["device"]["name"]) {
      mistakes_.add(line_of(*root.get("binary")),
                    "a binary is for certain devices; add [device], with the name that `porpoise "
                    "accel list` shows");
    }
    for (const toml::table* kernel : top.tables("kernel", accel::kMostKernels)) {
      add_named(manifest_.kernels, read_kernel(*kernel), *kernel);
    }
    if (!root.contains("kernel")) {
      mistakes_.add(1, "the package has no kernel; add a [[kernel]] with a name");
    }
  }

  void read_devices(TableReader table) {
    const auto as_pattern = [](const toml::node& node) { return as_line(node, 200); };
    table.read("name", manifest_.devices.name, as_pattern);
    table.read("vendor", manifest_.devices.vendor, as_pattern);
    table.read("platform", manifest_.devices.platform, as_pattern);
    table.read("type", manifest_.devices.type, as_device_type);
  }

  Kernel read_kernel(const toml::table& table) {
    TableReader reader(&table, "[[kernel]]", mistakes_);
    Kernel kernel;
    require(table, "name", "\"add\"");
    reader.read("name", kernel.name, as_identifier);
    kernel.function = kernel.name;
    reader.read("function", kernel.function, as_identifier);
    reader.read("time_limit", kernel.time_limit_ms, as_time_limit);
    if (const toml::node* arguments = reader.find("arguments")) {
      read_arguments(*arguments, kernel);
    }
    reader.read("work", kernel.work, [&](const toml::node& node) {
      return as_dimensions<Product>(node, [&](auto& each) { return as_product(each, kernel); });
    });
    reader.read("group", kernel.group, [](const toml::node& node) {
      return as_dimensions<std::uint32_t>(node, as_number<std::uint32_t>(1, UINT16_MAX));
    });
    if (!kernel.group.empty() && kernel.group.size() != kernel.work.size()) {
      mistakes_.add(line_of(*table.get("group")), "group must have as many dimensions as work");
    }
    return kernel;
  }

  void read_arguments(const toml::node& node, Kernel& kernel) {
    const toml::array* const list = node.as_array();
    if (list == nullptr || (!list->empty() && !list->is_array_of_tables()) ||
        list->size() > accel::kMostParameters) {
      return mistakes_.add(line_of(node),
                           fmt::format("arguments: write a list of up to {} like {{ name = \"n\", "
                                       "type = \"uint\" }}",
                                       accel::kMostParameters));
    }
    for (const toml::node& each : *list) {
      add_named(kernel.parameters, read_parameter(*each.as_table()), *each.as_table());
    }
    // Only now, since a length may name a later argument.
    for (std::size_t index = 0; index < list->size(); ++index) {
      if (const toml::node* const length = (*list)[index].as_table()->get("length")) {
        read_length(*length, kernel, kernel.parameters[index]);
      }
    }
  }

  Parameter read_parameter(const toml::table& table) {
    TableReader reader(&table, "an argument", mistakes_);
    Parameter parameter;
    std::string type;
    std::optional<std::uint32_t> size;
    std::optional<std::size_t> access;
    const std::size_t mistakes = mistakes_.count();
    require(table, "name", "\"count\"");
    reader.read("name", parameter.name, as_identifier);
    reader.read("type", type, as_text);
    reader.read("size", size, as_number<std::uint32_t>(1, 1 << 20));
    reader.read("access", access, as_keyword<std::size_t>(kAccessNames));
    reader.find("length");
    if (const Result<> settled = settle_type(parameter, type, size, access); !settled) {
      parameter.flow = Flow::read;  // So that its uses are no further mistakes.
      if (mistakes_.count() == mistakes) {
        mistakes_.add(line_of(table),
                      fmt::format("'{}': {}", parameter.name, settled.error().message()));
      }
    }
    return parameter;
  }

  void read_length(const toml::node& node, const Kernel& kernel, Parameter& parameter) {
    const Result<Product> length = parameter.is_array()
                                       ? as_product(node, kernel)
                                       : fail(Errc::invalid_argument, "only an array has one");
    if (length) {
      parameter.length = *length;
    } else {
      mistakes_.add(line_of(node), fmt::format("length: {}", length.error().message()));
    }
  }

  Mistakes mistakes_;
  accel::Manifest manifest_;
};

}  // namespace

Result<accel::Manifest> parse_manifest(std::string_view text, const std::string& file) {
  if (text.size() > accel::kLargestManifest) {
    return fail(Errc::limit_reached, "{} is larger than the limit of {}", file,
                size_text(accel::kLargestManifest));
  }
  return ManifestReader(file).read(text);
}

}  // namespace porpoise::networkmgr
