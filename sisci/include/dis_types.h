/* Types and constants of the SISCI C API that describe the cluster and DMA vectors. */
#ifndef PORPOISE_DIS_TYPES_H
#define PORPOISE_DIS_TYPES_H

/* NOLINTBEGIN(readability-identifier-naming,modernize-*): C, and the names that SISCI fixes. */

/* In place of a node id: every member of a multicast group. */
#define DIS_BROADCAST_NODEID_GROUP_ALL 252

/* A size for arrays of dis_dma_vec_t. Longer vectors work too. */
#define DIS_DMA_MAX_VECLEN 256

#define DIS_MAX_NSCIS 8 /* The most adapters that a node can have. */

/* Node ids. Entries that are not used are 0. */
typedef unsigned int dis_nodeId_list_t[DIS_MAX_NSCIS];

typedef unsigned int dis_virt_adapter_t;
#define DIS_VIRT_ADAPTER_NONE 0U
#define DIS_VIRT_ADAPTER_PHYSICAL 1U /* The only kind that a name can stand for. */

/* One range of a DMA vector. */
typedef struct dis_dma_vec {
  unsigned int size;
  unsigned int local_offset;
  unsigned int remote_offset;
  unsigned int flags; /* Never read. */
} dis_dma_vec_t;

/* NOLINTEND(readability-identifier-naming,modernize-*) */

#endif
