// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A view: the descriptor for what the far end has granted, and the mappings of it. */
#include <linux/highmem.h>
#include <linux/nospec.h>

#include "mapping.h"
#include "porpoise.h"

static void fill_with_ones(struct page *page)
{
	memset(page_address(page), 0xff, PAGE_SIZE);
}

/* Each view has its own, so that no program reads what another wrote in vain. */
static struct page *dummy_of(struct pp_end *end)
{
	struct page *page = smp_load_acquire(&end->dummy); /* Pairs with the cmpxchg() below. */

	if (page)
		return page;
	page = alloc_page(GFP_KERNEL_ACCOUNT);
	if (!page)
		return NULL;
	fill_with_ones(page);
	if (cmpxchg(&end->dummy, NULL, page))
		__free_page(page);
	return end->dummy;
}

static vm_fault_t map_dummy(struct pp_end *end, struct vm_fault *vmf)
{
	struct page *dummy = dummy_of(end);

	if (!dummy)
		return VM_FAULT_OOM;
	pp_count(end->link, PP_DUMMY_FAULTS);
	return pp_fill_span(vmf, page_to_pfn(dummy), 0, vm_get_page_prot(vmf->vma->vm_flags));
}

static vm_fault_t view_fault(struct vm_fault *vmf)
{
	struct file *file = vmf->vma->vm_file;
	struct pp_end *end = file->private_data;
	struct pp_link *link = end->link;
	vm_fault_t outcome;

	down_read(&link->access);
	WRITE_ONCE(end->mapping, file->f_mapping);
	if (link->live && pp_end_is_live(end)) {
		phys_addr_t pool = link->adapter ? link->far_start : pp_pool.start;

		outcome = pp_fill_span(vmf, PHYS_PFN(pool + end->far_offset), 1,
				       vmf->vma->vm_page_prot);
	} else {
		outcome = map_dummy(end, vmf);
	}
	up_read(&link->access);
	return outcome;
}

static const struct vm_operations_struct view_vm_ops = { .fault = view_fault };

/* Also under link->access, for writing. */
void pp_view_unmap(struct pp_end *end)
{
	if (end->mapping)
		unmap_mapping_range(end->mapping, 0, 0, true);
	if (end->dummy)
		fill_with_ones(end->dummy);
}

/* The descriptor's mode keeps a read-only grant from being mapped, or made, writable. */
static int view_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct pp_end *end = file->private_data;

	if (end->link->adapter)
		vma->vm_page_prot = pgprot_writecombine(vma->vm_page_prot);
	return pp_prepare_mapping(vma, PFN_UP(end->far_size), &view_vm_ops);
}

static long copy(struct pp_end *end, void __user *from)
{
	struct porpoise_copy request;

	if (copy_from_user(&request, from, sizeof(request)))
		return -EFAULT;
	if (request.direction > PORPOISE_COPY_PULL || !request.size ||
	    request.size > PORPOISE_MAX_COPY || request.offset > end->far_size ||
	    request.size > end->far_size - request.offset)
		return -EINVAL;
	if (request.direction == PORPOISE_COPY_PUSH &&
	    end->far_access != PORPOISE_ACCESS_READ_WRITE)
		return -EACCES;
	return pp_dma_copy(end, &request);
}

static long view_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	if (command == PORPOISE_COPY)
		return copy(file->private_data, (void __user *)argument);
	if (command != PORPOISE_RING)
		return -ENOTTY;
	if (argument >= PORPOISE_BELLS)
		return -EINVAL;
	pp_bell_ring(file->private_data, array_index_nospec(argument, PORPOISE_BELLS));
	return 0;
}

/* The mapping keeps the view, and so the end, from going. */
long pp_view_ring_at(unsigned long address)
{
	struct vm_area_struct *vma;
	long result = -EFAULT;

	if (mmap_read_lock_killable(current->mm))
		return -EINTR;
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &view_vm_ops) {
		pp_bell_ring(vma->vm_file->private_data, 0);
		result = 0;
	}
	mmap_read_unlock(current->mm);
	return result;
}

static int view_release(struct inode *inode, struct file *file)
{
	struct pp_end *end = file->private_data;

	pp_lock();
	end->mapping = NULL;
	pp_end_release(end);
	pp_end_put(end);
	pp_unlock();
	return 0;
}

static const struct file_operations view_fops = {
	.owner = THIS_MODULE,
	.mmap = view_mmap,
	.unlocked_ioctl = view_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = view_release,
};

int pp_view_open(struct pp_end *end)
{
	int fd = pp_open_fd("porpoise-view", &view_fops, end,
			    end->far_access == PORPOISE_ACCESS_READ_WRITE ? O_RDWR : O_RDONLY);

	if (fd >= 0)
		kref_get(&end->references);
	return fd;
}

struct pp_end *pp_view_of(struct file *file)
{
	return file && file->f_op == &view_fops ? file->private_data : NULL;
}
