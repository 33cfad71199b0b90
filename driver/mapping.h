/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What all our mappings share. Pages go in only on a fault: before mmap() returns, an area is not
 * yet on its file's list, so a page put in then could escape unmap_mapping_range().
 */
#ifndef PORPOISE_MAPPING_H
#define PORPOISE_MAPPING_H

#include "compat.h"
#include "uapi/porpoise_ntb.h"

static inline int pp_prepare_mapping(struct vm_area_struct *vma, unsigned long pages,
				     const struct vm_operations_struct *ops)
{
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_pgoff > pages || vma_pages(vma) > pages - vma->vm_pgoff)
		return -ENXIO;
	pp_set_vm_flags(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = ops;
	return 0;
}

/* Fills the span around a fault. Page n of the file is the frame first + n * step. */
static inline vm_fault_t pp_fill_span(struct vm_fault *vmf, unsigned long first, unsigned int step,
				      pgprot_t protection)
{
	struct vm_area_struct *vma = vmf->vma;
	unsigned long span = ALIGN_DOWN(vmf->address, PORPOISE_FAULT_SPAN);
	unsigned long end = min(span + PORPOISE_FAULT_SPAN, vma->vm_end);
	unsigned long address = max(span, vma->vm_start);
	vm_fault_t outcome = VM_FAULT_NOPAGE;

	for (; address < end && outcome == VM_FAULT_NOPAGE; address += PAGE_SIZE) {
		unsigned long page = vma->vm_pgoff + PHYS_PFN(address - vma->vm_start);

		outcome = vmf_insert_pfn_prot(vma, address, first + page * step, protection);
	}
	return outcome;
}

#endif
