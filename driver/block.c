// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Blocks of the pool. A block is held by its descriptors, which mappings hold, and by its grants.
 * The books are kept outside the pool, where no peer can write.
 */
#include <linux/bitmap.h>
#include <linux/slab.h>

#include "mapping.h"
#include "porpoise.h"

static DEFINE_MUTEX(books_lock);
static unsigned long *taken;		/* A bit for each page. */
static unsigned long usable_pages;	/* Those that every window covers. */
static DEFINE_XARRAY(by_id);
static u64 last_id;
static LIST_HEAD(freed);
static bool report_freed;

int pp_blocks_start(void)
{
	unsigned long pages = PHYS_PFN(pp_pool.size);
	unsigned long *map = kvcalloc(BITS_TO_LONGS(pages), sizeof(long), GFP_KERNEL);

	if (!map)
		return -ENOMEM;
	mutex_lock(&books_lock);
	taken = map;
	usable_pages = pages;
	mutex_unlock(&books_lock);
	return 0;
}

void pp_blocks_stop(void)
{
	WARN(taken && !bitmap_empty(taken, usable_pages), "porpoise_ntb: a block has leaked\n");
	kvfree(taken);
	taken = NULL;
	usable_pages = 0;
}

size_t pp_blocks_limit(void)
{
	return PFN_PHYS(READ_ONCE(usable_pages));
}

/* Keeps all blocks within the first limit bytes from now on, unless one lies beyond already. */
bool pp_blocks_confine(size_t limit)
{
	bool possible;

	mutex_lock(&books_lock);
	possible = find_next_bit(taken, usable_pages, PHYS_PFN(limit)) >= usable_pages;
	if (possible)
		WRITE_ONCE(usable_pages, min(usable_pages, PHYS_PFN(limit)));
	mutex_unlock(&books_lock);
	return possible;
}

void pp_blocks_measure(struct porpoise_pool_info *info)
{
	unsigned long first, end = 0, largest = 0, unused = 0;

	mutex_lock(&books_lock);
	while ((first = find_next_zero_bit(taken, usable_pages, end)) < usable_pages) {
		end = find_next_bit(taken, usable_pages, first);
		largest = max(largest, end - first);
		unused += end - first;
	}
	info->size = PFN_PHYS(usable_pages);
	info->used = PFN_PHYS(usable_pages - unused);
	info->largest_free = PFN_PHYS(largest);
	mutex_unlock(&books_lock);
}

static void zero(struct pp_block *block)
{
	size_t done, step;

	for (done = 0; done < block->size; done += step) {
		step = min_t(size_t, block->size - done, SZ_1M);
		memset(pp_pool.memory + block->offset + done, 0, step);
		cond_resched();
	}
}

/* A zeroed block with no id, or an error pointer. */
struct pp_block *pp_block_carve(size_t size, size_t alignment)
{
	unsigned long pages = PFN_UP(size), first;
	struct pp_block *block;

	if (size > pp_blocks_limit())
		return ERR_PTR(-ENOSPC);
	block = kzalloc(sizeof(*block), GFP_KERNEL);
	if (!block)
		return ERR_PTR(-ENOMEM);

	mutex_lock(&books_lock);
	first = bitmap_find_next_zero_area(taken, usable_pages, 0, pages, PFN_UP(alignment) - 1);
	if (first + pages <= usable_pages) {
		bitmap_set(taken, first, pages);
		block->offset = PFN_PHYS(first);
		block->size = PFN_PHYS(pages);
	}
	mutex_unlock(&books_lock);
	if (!block->size) {
		kfree(block);
		return ERR_PTR(-ENOSPC);
	}
	kref_init(&block->references);
	zero(block);
	return block;
}

static void free_block(struct kref *references)
{
	struct pp_block *block = container_of(references, struct pp_block, references);

	mutex_lock(&books_lock);
	bitmap_clear(taken, PHYS_PFN(block->offset), PHYS_PFN(block->size));
	xa_erase(&by_id, block->id);
	if (block->id && report_freed) {
		list_add_tail(&block->freed, &freed);
		pp_control_wake();
	} else {
		kfree(block);
	}
	mutex_unlock(&books_lock);
}

struct pp_block *pp_block_get(struct pp_block *block)
{
	kref_get(&block->references);
	return block;
}

void pp_block_put(struct pp_block *block)
{
	if (block)
		kref_put(&block->references, free_block);
}

/* Returns a descriptor. */
int pp_block_allocate(size_t size, u32 uid)
{
	struct pp_block *block = pp_block_carve(size, PAGE_SIZE);
	int result;

	if (IS_ERR(block))
		return PTR_ERR(block);
	block->asked = size;
	block->uid = uid;
	mutex_lock(&books_lock);
	block->id = ++last_id;
	result = xa_insert(&by_id, block->id, block, GFP_KERNEL);
	mutex_unlock(&books_lock);
	if (!result)
		result = pp_block_open(block, O_RDWR);
	pp_block_put(block);
	return result;
}

int pp_block_next(struct porpoise_block_info *info)
{
	unsigned long id = info->id;
	struct pp_block *block;

	mutex_lock(&books_lock);
	block = xa_find_after(&by_id, &id, ULONG_MAX, XA_PRESENT);
	if (block) {
		info->id = block->id;
		info->size = block->asked;
		info->uid = block->uid;
	}
	mutex_unlock(&books_lock);
	return block ? 0 : -ENOENT;
}

void pp_blocks_report_freed(bool wanted)
{
	mutex_lock(&books_lock);
	report_freed = wanted;
	mutex_unlock(&books_lock);
	while (!wanted && pp_blocks_take_freed())
		cond_resched();
}

bool pp_blocks_have_freed(void)
{
	return !list_empty(&freed);
}

/* The id of a block that has been freed, or zero. */
u64 pp_blocks_take_freed(void)
{
	struct pp_block *block;
	u64 id = 0;

	mutex_lock(&books_lock);
	block = list_first_entry_or_null(&freed, struct pp_block, freed);
	if (block) {
		id = block->id;
		list_del(&block->freed);
		kfree(block);
	}
	mutex_unlock(&books_lock);
	return id;
}

static vm_fault_t block_fault(struct vm_fault *vmf)
{
	struct pp_block *block = vmf->vma->vm_file->private_data;

	return pp_fill_span(vmf, PHYS_PFN(pp_pool.start + block->offset), 1,
			    vmf->vma->vm_page_prot);
}

static const struct vm_operations_struct block_vm_ops = { .fault = block_fault };

static int block_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct pp_block *block = file->private_data;

	return pp_prepare_mapping(vma, PHYS_PFN(block->size), &block_vm_ops);
}

static int block_release(struct inode *inode, struct file *file)
{
	pp_block_put(file->private_data);
	return 0;
}

static const struct file_operations block_fops = {
	.owner = THIS_MODULE,
	.mmap = block_mmap,
	.release = block_release,
};

int pp_block_open(struct pp_block *block, int mode)
{
	int fd = pp_open_fd("porpoise-block", &block_fops, pp_block_get(block), mode);

	if (fd < 0)
		pp_block_put(block);
	return fd;
}

struct pp_block *pp_block_of(struct file *file)
{
	return file && file->f_op == &block_fops ? file->private_data : NULL;
}
