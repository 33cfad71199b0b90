// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Monitors: read-only mappings of the status table, and of each peer's canary. */
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "mapping.h"
#include "porpoise.h"

#define STATUS_PAGES	PFN_UP(sizeof(struct porpoise_status))

struct monitor {
	struct list_head list;
	struct address_space *mapping;
};

struct porpoise_status *pp_status;

static LIST_HEAD(monitors);

int pp_monitor_start(void)
{
	pp_status = vzalloc(PFN_PHYS(STATUS_PAGES));
	return pp_status ? 0 : -ENOMEM;
}

void pp_monitor_stop(void)
{
	vfree(pp_status);
}

static vm_fault_t map_canary(struct vm_fault *vmf, struct pp_link *link)
{
	struct vm_area_struct *vma = vmf->vma;
	struct monitor *monitor = vma->vm_file->private_data;
	vm_fault_t outcome;

	down_read(&link->access);
	WRITE_ONCE(monitor->mapping, vma->vm_file->f_mapping);
	if (link->live)
		outcome = vmf_insert_pfn_prot(vma, vmf->address,
					      PHYS_PFN(link->far_start + link->far_canary),
					      pgprot_writecombine(vma->vm_page_prot));
	else
		outcome = vmf_insert_pfn(vma, vmf->address, page_to_pfn(ZERO_PAGE(0)));
	up_read(&link->access);
	return outcome;
}

static vm_fault_t monitor_fault(struct vm_fault *vmf)
{
	if (vmf->pgoff >= STATUS_PAGES)
		return map_canary(vmf, pp_link_find(vmf->pgoff - STATUS_PAGES));
	return vmf_insert_pfn(vmf->vma, vmf->address,
			      vmalloc_to_pfn((void *)pp_status + PFN_PHYS(vmf->pgoff)));
}

static const struct vm_operations_struct monitor_vm_ops = { .fault = monitor_fault };

/* Also under link->access, for writing. */
void pp_monitor_unmap(struct pp_link *link)
{
	struct monitor *monitor;

	list_for_each_entry(monitor, &monitors, list) {
		struct address_space *mapping = READ_ONCE(monitor->mapping);

		if (mapping)
			unmap_mapping_range(mapping, PFN_PHYS(STATUS_PAGES + link->number),
					    PAGE_SIZE, true);
	}
}

static int monitor_mmap(struct file *file, struct vm_area_struct *vma)
{
	return pp_prepare_mapping(vma, STATUS_PAGES + PORPOISE_LOOPBACK, &monitor_vm_ops);
}

static long monitor_ioctl(struct file *file, unsigned int command, unsigned long address)
{
	return command == PORPOISE_RING_AT ? pp_view_ring_at(address) : -ENOTTY;
}

static int monitor_release(struct inode *inode, struct file *file)
{
	struct monitor *monitor = file->private_data;

	pp_lock();
	list_del(&monitor->list);
	pp_unlock();
	kfree(monitor);
	return 0;
}

static const struct file_operations monitor_fops = {
	.owner = THIS_MODULE,
	.mmap = monitor_mmap,
	.unlocked_ioctl = monitor_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = monitor_release,
};

int pp_monitor_open(void)
{
	struct monitor *monitor = kzalloc(sizeof(*monitor), GFP_KERNEL);
	int fd;

	if (!monitor)
		return -ENOMEM;
	fd = pp_open_fd("porpoise-monitor", &monitor_fops, monitor, O_RDONLY);
	if (fd < 0)
		kfree(monitor);
	else
		list_add(&monitor->list, &monitors);
	return fd;
}
