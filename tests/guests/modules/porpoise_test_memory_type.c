// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * For tests on x86: reading porpoise_memory_type in debugfs, at an offset that is one of the
 * reader's own addresses, gives the memory type that the page table and the PAT register select.
 */
#include <linux/debugfs.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include <asm/msr.h>

static struct dentry *file;

/* Zero unless a small page is mapped there. */
static pteval_t entry_for(unsigned long address)
{
	pgd_t *pgd = pgd_offset(current->mm, address);
	p4d_t *p4d;
	pud_t *pud;
	pmd_t *pmd;

	if (pgd_none(*pgd))
		return 0;
	p4d = p4d_offset(pgd, address);
	if (p4d_none(*p4d))
		return 0;
	pud = pud_offset(p4d, address);
	if (pud_none(*pud) || pud_leaf(*pud))
		return 0;
	pmd = pmd_offset(pud, address);
	if (!pmd_present(*pmd) || pmd_leaf(*pmd))
		return 0;
	return pte_flags(*pte_offset_kernel(pmd, address));
}

static const char *type_of(pteval_t entry)
{
	static const char *const types[] = {
		"uncached", "write-combining", "reserved", "reserved",
		"write-through", "write-protected", "write-back", "uncached-minus",
	};
	unsigned int slot = (entry & _PAGE_PAT ? 4 : 0) + (entry & _PAGE_PCD ? 2 : 0) +
			    (entry & _PAGE_PWT ? 1 : 0);
	u64 pat;

	rdmsrl(MSR_IA32_CR_PAT, pat);
	return types[(pat >> (8 * slot)) & 7];
}

static ssize_t read_type(struct file *opened, char __user *to, size_t room, loff_t *address)
{
	const char *type;
	pteval_t entry;
	loff_t start = 0;

	if (*address >= TASK_SIZE_MAX)
		return -EFAULT;
	mmap_write_lock(current->mm);
	entry = entry_for(*address);
	mmap_write_unlock(current->mm);
	if (!(entry & _PAGE_PRESENT))
		return -EFAULT;
	type = type_of(entry);
	return simple_read_from_buffer(to, room, &start, type, strlen(type));
}

static const struct file_operations operations = { .owner = THIS_MODULE, .read = read_type };

static int __init start(void)
{
	file = debugfs_create_file("porpoise_memory_type", 0400, NULL, NULL, &operations);
	return PTR_ERR_OR_ZERO(file);
}
module_init(start);

static void __exit stop(void)
{
	debugfs_remove(file);
}
module_exit(stop);

MODULE_DESCRIPTION("Shows Porpoise's tests the memory type of a mapping");
MODULE_LICENSE("Dual MIT/GPL");
