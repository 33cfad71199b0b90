// The functions that ask about the node, its adapters and the cluster.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "sisci/c/dma_channel.hpp"
#include "sisci/c/segment.hpp"

namespace porpoise::c {
namespace {

// Transfers may be longer, and groups have any id. Programs size their buffers and loops by these.
constexpr unsigned kSuggestedTransfer = 64U << 20;
constexpr unsigned kSuggestedGroups = 64;

struct CardType {
  std::string_view fabric;
  const char* name;
};

// The place is the type's number, so add only at the end.
constexpr std::array<CardType, 4> kCardTypes{{{"", "unknown"},
                                              {"shm", "Porpoise shared memory"},
                                              {"ntb", "Porpoise PCIe NTB"},
                                              {"eth", "Porpoise Ethernet"}}};

unsigned card_type_of(const AdapterInfo& adapter) {
  const auto* const found = std::find_if(kCardTypes.begin(), kCardTypes.end(),
                                         [&](auto& type) { return type.fabric == adapter.fabric; });
  return found != kCardTypes.end() ? static_cast<unsigned>(found - kCardTypes.begin()) : 0;
}

Failure unknown_subcommand(unsigned subcommand) {
  return refuse(SCI_ERR_ILLEGAL_QUERY, "this command has no subcommand {:#x}", subcommand);
}

Failure no_addresses() {
  return fail(Errc::not_supported, "Porpoise gives out no physical, bus or kernel addresses");
}

/// The number at the start of one of the first card's files in sysfs, or else 0.
double card_figure(const LinkInfo& link, const char* file) {
  double figure = 0;
  if (!link.device.empty() && link.up) {
    std::ifstream in(fmt::format("/sys/bus/pci/devices/{}/{}",
                                 link.device.substr(0, link.device.find('+')), file));
    in.imbue(std::locale::classic());
    in >> figure;
  }
  return figure;
}

unsigned pcie_generation(double gigatransfers) {
  constexpr std::array kRates{2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0};
  return static_cast<unsigned>(std::upper_bound(kRates.begin(), kRates.end(), gigatransfers) -
                               kRates.begin());
}

unsigned bdf_of(const LinkInfo& link) {
  unsigned bus = 0;
  unsigned device = 0;
  unsigned function = 0;
  std::sscanf(link.device.c_str(), "%*x:%x:%x.%x", &bus, &device, &function);
  return bus << 8 | device << 3 | function;
}

Result<unsigned> ask_link(const LinkInfo& link, unsigned subcommand) {
  const auto seconds = static_cast<unsigned>(link.unchanged_for.count());
  switch (subcommand) {
    case SCI_Q_ADAPTER_LINK_OPERATIONAL:
      return link.up;
    case SCI_Q_ADAPTER_LINK_WIDTH:
      return static_cast<unsigned>(card_figure(link, "current_link_width"));
    case SCI_Q_ADAPTER_LINK_SPEED:
      return pcie_generation(card_figure(link, "current_link_speed"));
    case SCI_Q_ADAPTER_LINK_UPTIME:
      return link.up ? seconds : 0;
    case SCI_Q_ADAPTER_LINK_DOWNTIME:
      return link.up ? 0 : seconds;
    case SCI_Q_ADAPTER_LINK_CABLE_INSERTED:
      return link.up || !link.enabled;  // Linux's NTB API cannot sense a cable.
    case SCI_Q_ADAPTER_LINK_ENABLED:
      return link.enabled;
    case SCI_Q_ADAPTER_LINK_PARTNER_PORT_NO:
      return 0;
    default:
      return unknown_subcommand(subcommand);
  }
}

Result<unsigned> ask_adapter(const Node& node, const sci_query_adapter_t& query) {
  const AdapterNo adapter = TRY(node.adapter(query.localAdapterNo));
  const auto id = static_cast<unsigned>(node.session.node());
  switch (query.subcommand) {
    case SCI_Q_ADAPTER_NODEID:
      return id;
    case SCI_Q_ADAPTER_SERIAL_NUMBER:
      return id << 8 | query.localAdapterNo;
    case SCI_Q_ADAPTER_CARD_TYPE:
      return card_type_of(node.session.adapters().at(query.localAdapterNo));
    case SCI_Q_ADAPTER_CONFIGURED:
    case SCI_Q_ADAPTER_NUMBER_OF_LINKS:
    case SCI_Q_ADAPTER_DMA_SIZE_ALIGNMENT:
    case SCI_Q_ADAPTER_DMA_OFFSET_ALIGNMENT:
      return 1;
    case SCI_Q_ADAPTER_DMA_MTU:
      return kSuggestedTransfer;
    case SCI_Q_ADAPTER_MCAST_MAX_GROUPS:
      return kSuggestedGroups;
    case SCI_Q_ADAPTER_BDF:
      return bdf_of(TRY(node.session.link(adapter)));
    default:
      const unsigned answer = TRY(ask_link(TRY(node.session.link(adapter)), query.subcommand));
      if (query.portNo != 0) {
        return fail(Errc::invalid_argument, "an adapter has only port 0, not {}", query.portNo);
      }
      return answer;
  }
}

template <class T>
Result<> answer(void* place, const T& value) {
  TRY(require_pointers(place));
  *static_cast<T*>(place) = value;
  return {};
}

unsigned cache_line_size() {
  const long size = ::sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
  return size > 0 ? static_cast<unsigned>(size) : 64;
}

Result<> query_system(const sci_query_system_t& query) {
  return query.subcommand == SCI_Q_SYSTEM_CPU_CACHE_LINE_SIZE
             ? answer(query.data, cache_line_size())
             : unknown_subcommand(query.subcommand);
}

Result<> query_dma(const Node& node, const sci_query_dma_t& query) {
  TRY(node.adapter(query.localAdapterNo));
  if (query.subcommand == SCI_Q_DMA_AVAILABLE) {
    return answer(query.data, 1U);
  }
  if (query.subcommand != SCI_Q_DMA_CAPABILITIES) {
    return unknown_subcommand(query.subcommand);
  }
  return answer(query.data, sci_dma_capabilities_t{.num_channels = kDmaChannels,
                                                   .max_transfer_size = kSuggestedTransfer,
                                                   .max_vector_length = DIS_DMA_MAX_VECLEN,
                                                   .support_mem2io = 1,
                                                   .support_io2mem = 1,
                                                   .support_io2io = 0,
                                                   .min_align_bytes = 1,
                                                   .suggested_align_bytes = cache_line_size()});
}

Result<> query_map(sci_query_map_t& query) {
  const auto map = TRY(find<Map>(query.map));
  if (query.subcommand == SCI_Q_MAP_MAPPED_TO_LOCAL_TARGET) {
    query.data = map->on_this_node ? 1 : 0;
    return {};
  }
  return query.subcommand == SCI_Q_MAP_IOADDR || query.subcommand == SCI_Q_MAP_PHYS_ADDR
             ? no_addresses()
             : unknown_subcommand(query.subcommand);
}

template <class T, class Query>
Result<> query_address(Query& query, unsigned first, unsigned last) {
  TRY(find<T>(query.segment));
  query.data.ioaddr = 0;
  return query.subcommand >= first && query.subcommand <= last
             ? no_addresses()
             : unknown_subcommand(query.subcommand);
}

Result<> query_text(void* data, const char* text) {
  const auto& query = *static_cast<sci_query_string_t*>(data);
  TRY(require_pointers(query.str));
  if (query.length == 0) {
    return fail(Errc::invalid_argument, "there is no room for the answer");
  }
  std::snprintf(query.str, query.length, "%s", text);
  return {};
}

Result<> query(const Node& node, unsigned command, void* data) {
  switch (command) {
    case SCI_Q_VENDORID:
      return query_text(data, "Porpoise");
    case SCI_Q_API:
      return query_text(data, "SISCI 2.0");
    case SCI_Q_SISCI_DRIVER_VERSION:
      return query_text(data, version());
    case SCI_Q_ADAPTER: {
      const auto& asked = *static_cast<sci_query_adapter_t*>(data);
      return answer(asked.data, TRY(ask_adapter(node, asked)));
    }
    case SCI_Q_SYSTEM:
      return query_system(*static_cast<sci_query_system_t*>(data));
    case SCI_Q_DMA:
      return query_dma(node, *static_cast<sci_query_dma_t*>(data));
    case SCI_Q_MAP:
      return query_map(*static_cast<sci_query_map_t*>(data));
    case SCI_Q_LOCAL_SEGMENT:
      return query_address<OwnSegment>(*static_cast<sci_query_local_segment_t*>(data),
                                       SCI_Q_LOCAL_SEGMENT_IOADDR,
                                       SCI_Q_LOCAL_SEGMENT_VIRTUAL_KERNEL_ADDR);
    case SCI_Q_REMOTE_SEGMENT:
      // Programs ask about maps under this command too. Both structures begin alike.
      if (static_cast<sci_query_map_t*>(data)->subcommand == SCI_Q_MAP_MAPPED_TO_LOCAL_TARGET) {
        return query_map(*static_cast<sci_query_map_t*>(data));
      }
      return query_address<FarSegment>(*static_cast<sci_query_remote_segment_t*>(data),
                                       SCI_Q_REMOTE_SEGMENT_IOADDR, SCI_Q_REMOTE_SEGMENT_IOADDR);
    case SCI_Q_DEVICE:
      return fail(Errc::not_supported, "Porpoise has no SmartIO");
    default:
      return refuse(SCI_ERR_ILLEGAL_QUERY, "there is no command {:#x}", command);
  }
}

}  // namespace
}  // namespace porpoise::c

using namespace porpoise;
using namespace porpoise::c;

void SCIQuery(unsigned command, void* data, unsigned flags, sci_error_t* error) {
  constexpr unsigned kFlags = SCI_FLAG_DMA_ADAPTER | SCI_FLAG_DMA_GLOBAL | SCI_FLAG_DMA_SYSDMA;
  Call(flags, kFlags, error).run_whole([&]() -> Result<> {
    const auto node = TRY(node_to_ask());
    TRY(require_pointers(data));
    return query(*node, command, data);
  });
}

void SCIGetLocalNodeId(unsigned adapter, unsigned* node, unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&]() -> Result<> {
    const auto own = TRY(node_to_ask());
    TRY(own->adapter(adapter));
    return answer(node, static_cast<unsigned>(own->session.node()));
  });
}

int SCIProbeNode(sci_desc_t sd, unsigned adapter, unsigned node, unsigned flags,
                 sci_error_t* error) {
  int reachable = 0;
  Call(flags, 0, error).run_whole([&]() -> Result<> {
    const auto own = TRY(find<Descriptor>(sd))->node;
    const AdapterNo through = TRY(own->adapter(adapter));
    TRY(own->explained(own->session.probe(TRY(own->peer(node)), through), through));
    reachable = 1;
    return {};
  });
  return reachable;
}

void SCIGetNodeIdByAdapterName(const char* name, dis_nodeId_list_t* nodes, dis_virt_adapter_t* kind,
                               unsigned flags, sci_error_t* error) {
  Call(flags, 0, error).run_whole([&]() -> Result<> {
    const auto own = TRY(node_to_ask());
    TRY(require_pointers(name, nodes));
    std::fill(std::begin(*nodes), std::end(*nodes), 0U);
    store_if_wanted(kind, DIS_VIRT_ADAPTER_NONE);
    (*nodes)[0] = static_cast<unsigned>(TRY(own->session.find_node(name)));
    store_if_wanted(kind, DIS_VIRT_ADAPTER_PHYSICAL);
    return {};
  });
}

const char* SCIGetAdapterTypeString(unsigned type) {
  return kCardTypes.at(type < kCardTypes.size() ? type : 0).name;
}
