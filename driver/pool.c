// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finds the node's pool. A window exposes one contiguous range, and dma_alloc_coherent() stops at
 * 4 MiB, so we clear a range of pages as the kernel does for a gigantic page, or take one that was
 * set aside at boot. Sizes are powers of two, and aligned, since some chips accept nothing else.
 */
#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/memory_hotplug.h>
#include <linux/module.h>

#include "porpoise.h"

#define SMALLEST_POOL	SZ_1M
#define USUAL_POOL	SZ_256M
#define LARGE_POOL	SZ_512M

struct pp_pool pp_pool;

static unsigned long pool_size;
static unsigned long pool_address;

static int set_size(const char *text, const struct kernel_param *parameter)
{
	char *rest;
	unsigned long size = memparse(text, &rest);

	if (*skip_spaces(rest) || size < SMALLEST_POOL || !is_power_of_2(size)) {
		pr_err("porpoise_ntb: pool_size must be a power of two from 1M, such as 512M\n");
		return -EINVAL;
	}
	pool_size = size;
	return 0;
}

static const struct kernel_param_ops size_ops = { .set = set_size, .get = param_get_ulong };

module_param_cb(pool_size, &size_ops, &pool_size, 0444);
MODULE_PARM_DESC(pool_size, "Memory to export, a power of two such as 1G (default: 256M or 512M)");
module_param(pool_address, ulong, 0400);
MODULE_PARM_DESC(pool_address, "Use the memory that memmap=SIZE$ADDRESS set aside at boot");

#ifdef CONFIG_CONTIG_ALLOC
static bool may_be_cleared(struct zone *zone, unsigned long first, unsigned long pages)
{
	unsigned long pfn;

	for (pfn = first; pfn < first + pages; pfn++) {
		struct page *page = pfn_to_online_page(pfn);

		if (!page || page_zone(page) != zone || PageReserved(page))
			return false;
	}
	return true;
}

/* From the top, which leaves low memory to the devices that need it. */
static bool clear_in_zone(struct zone *zone, unsigned long pages, unsigned long alignment)
{
	unsigned long first;

	if (zone->spanned_pages < pages)
		return false;
	for (first = ALIGN_DOWN(zone_end_pfn(zone) - pages, alignment);
	     first && first >= zone->zone_start_pfn; first -= alignment) {
		if (may_be_cleared(zone, first, pages) &&
		    !alloc_contig_range(first, first + pages, MIGRATE_MOVABLE,
					GFP_KERNEL | __GFP_NOWARN)) {
			pp_pool.start = PFN_PHYS(first);
			return true;
		}
		cond_resched();
	}
	return false;
}

static void give_pages_back(void)
{
	free_contig_range(PHYS_PFN(pp_pool.start), PHYS_PFN(pp_pool.size));
}
#else
static bool clear_in_zone(struct zone *zone, unsigned long pages, unsigned long alignment)
{
	return false;
}

static void give_pages_back(void)
{
}
#endif

static bool clear_on_node(int node, size_t size, size_t alignment)
{
	int zone;

	for (zone = ZONE_NORMAL; zone >= 0; zone--)
		if (clear_in_zone(&NODE_DATA(node)->node_zones[zone], PHYS_PFN(size),
				  PHYS_PFN(alignment)))
			return true;
	return false;
}

static bool clear_near(int near, size_t size, size_t alignment)
{
	int node;

	if (near != NUMA_NO_NODE && node_online(near) && clear_on_node(near, size, alignment))
		return true;
	for_each_online_node(node)
		if (node != near && clear_on_node(node, size, alignment))
			return true;
	return false;
}

static int take_pages(int near, size_t wanted, size_t window)
{
	size_t size;

	for (size = wanted; size >= SMALLEST_POOL; size /= 2) {
		/* Some chips want the window's alignment, but say so only once the link is up. */
		if (size <= PFN_PHYS(totalram_pages()) / 2 &&
		    (clear_near(near, size, window) ||
		     (size < window && clear_near(near, size, size))))
			break;
	}
	if (size < wanted)
		snprintf(pp_pool.advice, sizeof(pp_pool.advice),
			 "%zu MiB of contiguous memory were found, not %zu; load porpoise_ntb sooner after booting, or boot with memmap=%zuM$ADDRESS and give it pool_size and pool_address",
			 size / SZ_1M, wanted / SZ_1M, wanted / SZ_1M);
	if (size < SMALLEST_POOL)
		return -ENOMEM;
	pp_pool.size = size;
	pp_pool.memory = phys_to_virt(pp_pool.start);
	return 0;
}

static bool keeps_a_value(u64 *word)
{
	WRITE_ONCE(*word, PORPOISE_CANARY);
	return READ_ONCE(*word) == PORPOISE_CANARY;
}

static int take_reserved(size_t size)
{
	void *memory;

	if (!IS_ALIGNED(pool_address, size)) {
		snprintf(pp_pool.advice, sizeof(pp_pool.advice),
			 "pool_address %#lx is not a multiple of the pool's %zu MiB; choose one that is",
			 pool_address, size / SZ_1M);
		return -EINVAL;
	}
	if (region_intersects(pool_address, size, IORESOURCE_SYSTEM_RAM, IORES_DESC_NONE) !=
	    REGION_DISJOINT || !request_mem_region(pool_address, size, KBUILD_MODNAME)) {
		snprintf(pp_pool.advice, sizeof(pp_pool.advice),
			 "the %zu MiB at pool_address %#lx are in use; boot with memmap=%zuM$%#lx",
			 size / SZ_1M, pool_address, size / SZ_1M, pool_address);
		return -EBUSY;
	}
	memory = memremap(pool_address, size, MEMREMAP_WB);
	if (!memory || !keeps_a_value(memory) || !keeps_a_value(memory + size - sizeof(u64))) {
		snprintf(pp_pool.advice, sizeof(pp_pool.advice),
			 "there are no %zu MiB of memory at pool_address %#lx; see /proc/iomem",
			 size / SZ_1M, pool_address);
		if (memory)
			memunmap(memory);
		release_mem_region(pool_address, size);
		return -ENXIO;
	}
	pp_pool.start = pool_address;
	pp_pool.size = size;
	pp_pool.memory = memory;
	pp_pool.reserved = true;
	return 0;
}

static int take_memory(struct device *adapter, size_t window)
{
	bool is_roomy = window >= LARGE_POOL && PFN_PHYS(totalram_pages()) >= 8ULL * LARGE_POOL;
	size_t size = pool_size ?: is_roomy ? LARGE_POOL : USUAL_POOL;

	if (pool_address && !pool_size) {
		snprintf(pp_pool.advice, sizeof(pp_pool.advice),
			 "pool_address needs a pool_size, to say how much was set aside");
		return -EINVAL;
	}
	if (window < size) {
		snprintf(pp_pool.advice, sizeof(pp_pool.advice),
			 "the window of %s has %zu KiB, too few for a pool of %zu MiB; enlarge its BAR in the BIOS or the card's configuration, or raise the hardware driver's max_mw_size",
			 dev_name(adapter), window / SZ_1K, size / SZ_1M);
		size = window;
	}
	if (size < SMALLEST_POOL)
		return -ENOSPC;
	return pool_address ? take_reserved(size) : take_pages(dev_to_node(adapter), size, window);
}

/* The first adapter decides on the size. window is a power of two. */
int pp_pool_create(struct device *adapter, size_t window)
{
	int error;

	if (pp_pool.size)
		return 0;
	pp_pool.advice[0] = 0;
	error = take_memory(adapter, window);
	if (pp_pool.advice[0])
		dev_warn(adapter, "%s\n", pp_pool.advice);
	if (error)
		return error;
	error = pp_blocks_start();
	if (error)
		pp_pool_destroy();
	else
		dev_info(adapter, "the pool has %zu MiB\n", pp_pool.size / SZ_1M);
	return error;
}

void pp_pool_destroy(void)
{
	if (!pp_pool.size)
		return;
	pp_blocks_stop();
	if (pp_pool.reserved) {
		memunmap(pp_pool.memory);
		release_mem_region(pp_pool.start, pp_pool.size);
	} else if (pp_pool.abandoned) {
		pr_warn("porpoise_ntb: a peer may still write to the pool, so its %zu MiB stay taken\n",
			pp_pool.size / SZ_1M);
	} else {
		give_pages_back();
	}
	pp_pool.size = 0;
}

dma_addr_t pp_pool_map(struct device *device, size_t offset, size_t size,
		       enum dma_data_direction direction)
{
	phys_addr_t start = pp_pool.start + offset;

	if (pp_pool.reserved)
		return dma_map_resource(device, start, size, direction, 0);
	return dma_map_page_attrs(device, pfn_to_page(PHYS_PFN(start)), offset_in_page(start), size,
				  direction, DMA_ATTR_NO_WARN);
}

void pp_pool_unmap(struct device *device, dma_addr_t address, size_t size,
		   enum dma_data_direction direction)
{
	if (pp_pool.reserved)
		dma_unmap_resource(device, address, size, direction, 0);
	else
		dma_unmap_page(device, address, size, direction);
}
