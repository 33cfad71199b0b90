/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What differs between the kernels we support. Kbuild looks for each feature. */
#ifndef PORPOISE_COMPAT_H
#define PORPOISE_COMPAT_H

#include <linux/anon_inodes.h>
#include <linux/eventfd.h>
#include <linux/file.h>
#include <linux/mm.h>

/* A descriptor with an inode of its own, so that its mappings can be taken down alone. */
static inline int pp_open_fd(const char *name, const struct file_operations *fops, void *object,
			     int mode)
{
#ifndef HAVE_CREATE_GETFILE
	return anon_inode_getfd_secure(name, fops, object, mode | O_CLOEXEC, NULL);
#else
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *file;

	if (fd < 0)
		return fd;
	file = anon_inode_create_getfile(name, fops, object, mode, NULL);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return fd;
#endif
}

static inline void pp_signal(struct eventfd_ctx *bell)
{
#ifdef HAVE_EVENTFD_COUNT
	eventfd_signal(bell, 1);
#else
	eventfd_signal(bell);
#endif
}

static inline void pp_set_vm_flags(struct vm_area_struct *vma, unsigned long flags)
{
#ifndef HAVE_VM_FLAGS_SET
	vma->vm_flags |= flags;
#else
	vm_flags_set(vma, flags);
#endif
}

#endif
