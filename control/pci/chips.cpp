#include "control/pci/chips.hpp"

#include <fmt/core.h>

namespace porpoise::pci {
namespace {

constexpr std::uint16_t kAmd = 0x1022;
constexpr std::uint16_t kTexasInstruments = 0x104c;
constexpr std::uint16_t kMicrochip = 0x1055;
constexpr std::uint16_t kIdt = 0x111d;
constexpr std::uint16_t kMicrosemi = 0x11f8;
constexpr std::uint16_t kNxp = 0x1957;
constexpr std::uint16_t kRedHat = 0x1af4;
constexpr std::uint16_t kHygon = 0x1d94;
constexpr std::uint16_t kIntel = 0x8086;
constexpr std::uint16_t kIvshmem = 0x1110;

// A switch's ports and management function share the id of its NTB function, and so do an endpoint
// controller's other uses. The class tells them apart.
constexpr std::uint16_t kAnyClass = 0;
constexpr std::uint16_t kRamClass = 0x0500;
constexpr std::uint16_t kOtherBridgeClass = 0x0680;

struct Family {
  const char* name;
  const char* driver;
  const char* module;
  std::uint16_t device_class;
};

constexpr Family kIntel1{"Intel gen1", "ntb_hw_intel", "ntb_hw_intel", kAnyClass};
constexpr Family kIntel3{"Intel gen3", "ntb_hw_intel", "ntb_hw_intel", kAnyClass};
constexpr Family kIntel4{"Intel gen4", "ntb_hw_intel", "ntb_hw_intel", kAnyClass};
constexpr Family kIntel5{"Intel gen5", "ntb_hw_intel", "ntb_hw_intel", kAnyClass};
constexpr Family kAmdFamily{"AMD", "ntb_hw_amd", "ntb_hw_amd", kAnyClass};
constexpr Family kHygonFamily{"Hygon", "ntb_hw_amd", "ntb_hw_amd", kAnyClass};
constexpr Family kIdtFamily{"IDT", "ntb_hw_idt", "ntb_hw_idt", kOtherBridgeClass};
constexpr Family kEndpoint{"endpoint function", "ntb_hw_epf", "ntb_hw_epf", kRamClass};
constexpr Family kSwitchtec{"Switchtec", "switchtec", "ntb_hw_switchtec", kOtherBridgeClass};

struct Model {
  std::uint16_t vendor;
  unsigned device;
  const Family* family;
  std::string name;
};
using Models = std::vector<Model>;

// One part of an id, and what it stands for in the name.
struct IdPart {
  unsigned bits;
  const char* name;
};
using IdParts = std::vector<IdPart>;

void add_early_xeons(Models& models) {
  const IdParts xeons = {{0x3725, "Jasper Forest"},
                         {0x3c0d, "Sandy Bridge"},
                         {0x0e0d, "Ivy Bridge"},
                         {0x2f0d, "Haswell"},
                         {0x6f0d, "Broadwell"}};
  const IdParts roles = {{0, "back to back"}, {1, "primary side"}, {2, "secondary side"}};
  for (const IdPart& xeon : xeons) {
    for (const IdPart& role : roles) {
      models.push_back({kIntel, xeon.bits + role.bits, &kIntel1,
                        fmt::format("Xeon {}, {}", xeon.name, role.name)});
    }
  }
}

void add_switchtecs(Models& models) {
  const auto add = [&](int generation, const IdParts& lines, const IdParts& sizes) {
    for (const IdPart& line : lines) {
      for (const IdPart& size : sizes) {
        models.push_back({kMicrosemi, line.bits + size.bits, &kSwitchtec,
                          fmt::format("{} {}xG{}", line.name, size.name, generation)});
      }
    }
  };
  const IdParts small = {{0x28, "28"}, {0x36, "36"}, {0x52, "52"}};
  const IdParts large = {{0x68, "68"}, {0x84, "84"}, {0x00, "100"}};
  add(3, {{0x8530, "PFX"}, {0x8540, "PSX"}, {0x8550, "PAX"}, {0x8560, "PFXL"}, {0x8570, "PFXI"}},
      {{1, "24"}, {2, "32"}, {3, "48"}, {4, "64"}, {5, "80"}, {6, "96"}});
  add(4, {{0x4300, "PFXA"}, {0x4400, "PSXA"}, {0x4500, "PAXA"}}, small);
  for (const IdParts& sizes : {small, large}) {
    add(4, {{0x4000, "PFX"}, {0x4100, "PSX"}, {0x4200, "PAX"}}, sizes);
    add(5, {{0x5000, "PFX"}, {0x5100, "PSX"}, {0x5200, "PAX"}}, sizes);
    add(5, {{0x5300, "PFXA"}, {0x5400, "PSXA"}, {0x5500, "PAXA"}}, sizes);
  }
  add(6, {{0x6000, "PFXs"}, {0x6100, "PSXs"}, {0x6200, "PFX"}, {0x6300, "PSX"}},
      {{0x48, "48"}, {0x64, "64"}, {0x44, "144"}, {0x60, "160"}});
  for (const unsigned device : {0x1001U, 0x1002U, 0x1003U, 0x1004U, 0x1005U, 0x1006U, 0x1008U}) {
    models.push_back({kMicrochip, device, &kSwitchtec, fmt::format("PCI{:x}", device)});
  }
}

Models all_models() {
  Models models = {{kIntel, 0x201c, &kIntel3, "Xeon Skylake"},
                   {kIntel, 0x347e, &kIntel4, "Xeon Ice Lake or Sapphire Rapids"},
                   {kIntel, 0x0db4, &kIntel5, "Xeon Granite Rapids"},
                   {kHygon, 0x145b, &kHygonFamily, "on-chip NTB"},
                   {kIdt, 0x8088, &kIdtFamily, "89HPES32NT8BG2"},
                   {kIdt, 0x808a, &kIdtFamily, "89HPES32NT24BG2"},
                   {kIdt, 0x808c, &kIdtFamily, "89HPES32NT24AG2"},
                   {kIdt, 0x808e, &kIdtFamily, "89HPES24NT24G2"},
                   {kIdt, 0x808f, &kIdtFamily, "89HPES32NT8AG2"},
                   {kIdt, 0x8090, &kIdtFamily, "89HPES16NT16G2"},
                   {kIdt, 0x8091, &kIdtFamily, "89HPES24NT6AG2"},
                   {kIdt, 0x8092, &kIdtFamily, "89HPES12NT12G2"},
                   {kTexasInstruments, 0xb00d, &kEndpoint, "TI J721E"},
                   {kNxp, 0x0809, &kEndpoint, "NXP"}};
  for (const unsigned device : {0x145bU, 0x148bU, 0x14c0U, 0x14c3U, 0x155aU}) {
    models.push_back({kAmd, device, &kAmdFamily, "on-chip NTB"});
  }
  add_early_xeons(models);
  add_switchtecs(models);
  return models;
}

}  // namespace

std::optional<Chip> find_chip(Identity identity) {
  static const Models kModels = all_models();
  for (const Model& model : kModels) {
    const Family& family = *model.family;
    if (model.vendor == identity.vendor && model.device == identity.device &&
        (family.device_class == kAnyClass || family.device_class == identity.device_class)) {
      return Chip{family.name, model.name, family.driver, family.module};
    }
  }
  return std::nullopt;
}

Chip chip_of_ntb_device(Identity identity) {
  // Not among the models, since most ivshmem devices are no NTB.
  if (identity.vendor == kRedHat && identity.device == kIvshmem) {
    return {"virtual (emulated)", "ivshmem", "ntb_hw_ivshmem", "ntb_hw_ivshmem", true};
  }
  return find_chip(identity).value_or(Chip{.family = "unknown", .name = "NTB"});
}

}  // namespace porpoise::pci
