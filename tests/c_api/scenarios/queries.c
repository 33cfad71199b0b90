// Asking about nodes, adapters and errors.
#include "tests/c_api/harness/steps.h"

static unsigned node_named(const char* name) {
  dis_nodeId_list_t nodes;
  dis_virt_adapter_t kind = DIS_VIRT_ADAPTER_NONE;
  memset(nodes, 0xFF, sizeof nodes);
  OK(SCIGetNodeIdByAdapterName, name, &nodes, &kind, 0);
  EQUAL(kind, DIS_VIRT_ADAPTER_PHYSICAL);
  CHECK(is_zero(&nodes[1], sizeof nodes - sizeof nodes[0]));
  return nodes[0];
}

SCENARIO(Queries, TellEachNodeWhoItIsAndWhomItCanReach, PAIR) {
  unsigned answer = 0;
  OK(SCIGetLocalNodeId, 0, &answer, 0);
  EQUAL(answer, own_node);
  // Programs leave portNo uninitialised.
  sci_query_adapter_t query = {0, 0xDEADBEEF, SCI_Q_ADAPTER_NODEID, &answer};
  answer = 0;
  OK(SCIQuery, SCI_Q_ADAPTER, &query, 0);
  EQUAL(answer, own_node);
  EQUAL(RESULT(OK, SCIProbeNode, sd, 0, NEAR, 0), 1);
  EQUAL(RESULT(OK, SCIProbeNode, sd, 0, FAR, 0), 1);
  EQUAL(RESULT(NO_SUCH_NODEID, SCIProbeNode, sd, 0, 400, 0), 0);
  EQUAL(node_named("node8"), FAR);
  EQUAL(node_named("4"), NEAR);
}

SCENARIO(Queries, FindThisHostByItsNameAndNoNodeThatIsAbsent, ALONE) {
  char host[256] = "";
  dis_nodeId_list_t nodes;
  dis_virt_adapter_t kind = 0;
  EQUAL(gethostname(host, sizeof host - 1), 0);
  EQUAL(RESULT(OK, SCIProbeNode, sd, 0, node_named(host), 0), 1);
  FAILS(NO_SUCH_NODEID, SCIGetNodeIdByAdapterName, "400", &nodes, &kind, 0);
  FAILS(NO_SUCH_NODEID, SCIGetNodeIdByAdapterName, "", &nodes, &kind, 0);
  FAILS(ILLEGAL_PARAMETER, SCIGetNodeIdByAdapterName, NULL, &nodes, &kind, 0);
}

SCENARIO(Queries, DescribeTheAdapter, ALONE) {
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_SERIAL_NUMBER), 256 * NEAR);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_CONFIGURED), 1);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_NUMBER_OF_LINKS), 1);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_DMA_SIZE_ALIGNMENT), 1);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_DMA_OFFSET_ALIGNMENT), 1);
  CHECK(ask_adapter(0, SCI_Q_ADAPTER_DMA_MTU) >= PAGE);
  CHECK(ask_adapter(0, SCI_Q_ADAPTER_MCAST_MAX_GROUPS) >= 4);
  CHECK(ask_adapter(0, SCI_Q_ADAPTER_BDF) <= 0xFFFF);
  CHECK(ask_adapter(0, SCI_Q_ADAPTER_LINK_WIDTH) <= 32);
  CHECK(ask_adapter(0, SCI_Q_ADAPTER_LINK_SPEED) <= 7);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_CABLE_INSERTED), 1);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_PARTNER_PORT_NO), 0);
  const char* type = SCIGetAdapterTypeString(ask_adapter(0, SCI_Q_ADAPTER_CARD_TYPE));
  CHECK(type[0] != '\0' && strcmp(type, SCIGetAdapterTypeString(~0U)) != 0);
}

static bool lacks_link(sci_error_t code, sci_error_t on_shm) {
  // Both ends of a cable lose it together.
  const bool has_card = ask_adapter(0, SCI_Q_ADAPTER_BDF) != 0;
  return code == on_shm ||
         (has_card && (code == SCI_ERR_NO_LINK_ACCESS || code == SCI_ERR_NO_REMOTE_LINK_ACCESS));
}

SCENARIO(Queries, FollowTheLinkDownAndUp, PAIR) {
  const unsigned other = role == OWNER ? FAR : NEAR;
  const sci_error_t expected =
      role == OWNER ? SCI_ERR_NO_LINK_ACCESS : SCI_ERR_NO_REMOTE_LINK_ACCESS;
  sci_remote_interrupt_t interrupt = NULL;
  offer(ID, PAGE);
  create_interrupt(NUMBER);
  link_down(NEAR);
  EVENTUALLY(lacks_link(CODE_OF(SCIProbeNode, sd, 0, other, 0), expected));
  CHECK(lacks_link(try_connect(other, ID), expected));
  CHECK(lacks_link(CODE_OF(SCIConnectInterrupt, sd, &interrupt, other, 0, NUMBER, 0, 0), expected));
  AS(OWNER) {
    EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_OPERATIONAL), 0);
    EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_ENABLED), 0);
    EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_UPTIME), 0);
  }
  link_up(NEAR);
  EVENTUALLY(CODE_OF(SCIProbeNode, sd, 0, other, 0) == SCI_ERR_OK);
  EQUAL(try_connect(other, ID), SCI_ERR_OK);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_OPERATIONAL), 1);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_ENABLED), 1);
  EQUAL(ask_adapter(0, SCI_Q_ADAPTER_LINK_DOWNTIME), 0);
}

SCENARIO(Queries, DescribeTheSystemAndDma, ALONE) {
  unsigned answer = 0;
  sci_query_system_t system = {SCI_Q_SYSTEM_CPU_CACHE_LINE_SIZE, &answer};
  OK(SCIQuery, SCI_Q_SYSTEM, &system, 0);
  CHECK(answer >= 32 && answer <= 256 && (answer & (answer - 1)) == 0);

  const unsigned engines[] = {0, SCI_FLAG_DMA_ADAPTER, SCI_FLAG_DMA_GLOBAL, SCI_FLAG_DMA_SYSDMA};
  for (size_t index = 0; index < COUNT_OF(engines); ++index) {
    sci_dma_capabilities_t can = {0};
    sci_query_dma_t available = {0, SCI_Q_DMA_AVAILABLE, &answer};
    sci_query_dma_t capabilities = {0, SCI_Q_DMA_CAPABILITIES, &can};
    answer = 0;
    OK(SCIQuery, SCI_Q_DMA, &available, engines[index]);
    OK(SCIQuery, SCI_Q_DMA, &capabilities, engines[index]);
    EQUAL(answer, 1);
    EQUAL(can.num_channels, 8);
    EQUAL(can.min_align_bytes, 1);
    CHECK(can.max_vector_length >= DIS_DMA_MAX_VECLEN && can.max_transfer_size >= LARGE);
    CHECK(can.support_mem2io && can.support_io2mem && can.suggested_align_bytes > 0);
  }
}

SCENARIO(Queries, CutStringsShortToFit, ALONE) {
  const unsigned commands[] = {SCI_Q_VENDORID, SCI_Q_API, SCI_Q_SISCI_DRIVER_VERSION};
  for (size_t index = 0; index < COUNT_OF(commands); ++index) {
    char whole[128];
    char part[] = "xxxx";
    sci_query_string_t roomy = {whole, sizeof whole};
    sci_query_string_t tight = {part, 3};
    memset(whole, 'x', sizeof whole);
    OK(SCIQuery, commands[index], &roomy, 0);
    OK(SCIQuery, commands[index], &tight, 0);
    CHECK(strnlen(whole, sizeof whole) > 2 && strnlen(whole, sizeof whole) < sizeof whole);
    CHECK(memcmp(part, whole, 2) == 0 && part[2] == '\0' && part[3] == 'x');
  }
}

static bool targets_this_node(sci_map_t map) {
  sci_query_map_t query = {map, SCI_Q_MAP_MAPPED_TO_LOCAL_TARGET, 2};
  OK(SCIQuery, SCI_Q_MAP, &query, 0);
  CHECK(query.data <= 1);
  sci_query_map_t under_other_command = {map, SCI_Q_MAP_MAPPED_TO_LOCAL_TARGET, 2};
  OK(SCIQuery, SCI_Q_REMOTE_SEGMENT, &under_other_command, 0);
  EQUAL(under_other_command.data, query.data);
  return query.data;
}

SCENARIO(Queries, TellWhetherAMapsMemoryIsOnThisNode, PAIR) {
  const struct Pair pair = pair_up(PAGE);
  CHECK(targets_this_node(pair.local.map));
  EQUAL(targets_this_node(map_remote(connect_to(NEAR, ID)).map), role == OWNER);
}

SCENARIO(Queries, ThatAreUnknownOrHaveNowhereToAnswerAreRefused, ALONE) {
  unsigned answer = 0;
  sci_query_adapter_t adapter = {.subcommand = 0x7777, .data = &answer};
  sci_query_system_t system = {0x7777, &answer};
  sci_query_dma_t dma = {0, 0x7777, &answer};
  sci_query_map_t map = {offer(ID, PAGE).map, 0x7777, 0};
  FAILS(ILLEGAL_QUERY, SCIQuery, 0x7777, &adapter, 0);
  FAILS(ILLEGAL_QUERY, SCIQuery, SCI_Q_ADAPTER, &adapter, 0);
  FAILS(ILLEGAL_QUERY, SCIQuery, SCI_Q_SYSTEM, &system, 0);
  FAILS(ILLEGAL_QUERY, SCIQuery, SCI_Q_DMA, &dma, 0);
  FAILS(ILLEGAL_QUERY, SCIQuery, SCI_Q_MAP, &map, 0);
  FAILS(ILLEGAL_PARAMETER, SCIQuery, SCI_Q_ADAPTER, NULL, 0);
  sci_query_string_t nowhere = {NULL, 10};
  FAILS(ILLEGAL_PARAMETER, SCIQuery, SCI_Q_API, &nowhere, 0);
}

static size_t add_codes(sci_error_t* codes, size_t count, sci_error_t first, sci_error_t last) {
  for (sci_error_t code = first; code <= last; ++code) {
    codes[count++] = code;
  }
  return count;
}

BARE_SCENARIO(Queries, EachErrorHasATextOfItsOwn, ALONE) {
  sci_error_t codes[64] = {SCI_ERR_OK, (sci_error_t)0x12345, SCI_ERR_NO_SUCH_NODEID,
                           SCI_ERR_NODE_NOT_RESPONDING};
  size_t count = add_codes(codes, 4, SCI_ERR_BUSY, SCI_ERR_ILLEGAL_FLAG);
  count = add_codes(codes, count, SCI_ERR_NOSPC, SCI_ERR_DMA_DISABLED);
  count = add_codes(codes, count, SCI_ERR_NO_REMOTE_LINK_ACCESS, SCI_ERR_TRANSFER_FAILED);
  count = add_codes(codes, count, SCI_ERR_REMOTE_BUSY, SCI_ERR_NO_SUCH_FDID);
  for (size_t index = 0; index < count; ++index) {
    CHECK(strlen(SCIGetErrorString(codes[index])) > 0);
    for (size_t other = 0; other < index; ++other) {
      CHECK(strcmp(SCIGetErrorString(codes[index]), SCIGetErrorString(codes[other])) != 0);
    }
  }
}
