// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A virtual NTB between QEMU guests, on an ivshmem-doorbell device.
 *
 * Doorbells, scratchpads and messages go straight from guest to guest. Links and window
 * translations belong to the host (tests/guests/rig/adapter.py), which takes commands.
 */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/sizes.h>

#include "ivntb.h"

#define PCI_DEVICE_ID_IVSHMEM	0x1110

static char *chip = "generic";
module_param(chip, charp, 0444);
MODULE_PARM_DESC(chip, "The chip to behave like: generic, intel, switchtec or idt");

static const struct ivntb_chip ivntb_chips[] = {
	{
		.name = "generic",
		.address_rule = IVNTB_ALIGN_TO_PAGE,
		.size_align = SZ_4K,
		.doorbells = 32,
		.scratchpads = 16,
	}, {
		.name = "intel",
		.address_rule = IVNTB_ALIGN_TO_WINDOW,
		.size_align = 1,
		.doorbells = 14,
		.scratchpads = 8,
	}, {
		.name = "switchtec",
		.address_rule = IVNTB_ALIGN_TO_SIZE,
		.size_align = SZ_4K,
		.doorbells = 28,
		.scratchpads = 128,
		.is_switch = true,
	}, {
		.name = "idt",
		.address_rule = IVNTB_ALIGN_TO_PAGE,
		.size_align = 1,
		.doorbells = 32,
		.port_stride = 2,
		.is_switch = true,
		.outbound_translation = true,
		.messages = true,
		.doorbells_echo = true,
	},
};

static const irq_handler_t ivntb_handlers[IVNTB_VECTORS] = {
	[IVNTB_VECTOR_HOST] = ivntb_host_irq,
	[IVNTB_VECTOR_DOORBELL] = ivntb_doorbell_irq,
	[IVNTB_VECTOR_MESSAGE] = ivntb_message_irq,
};

static const struct ivntb_chip *ivntb_chosen_chip;

static int ivntb_map_control(struct ivntb *dev, struct pci_dev *pdev)
{
	u32 ports;

	dev->ivshmem = pcim_iomap(pdev, IVNTB_REGISTER_BAR, 0);
	/* Not the windows: a client's write-combined map of them would silently become uncached. */
	dev->control = pcim_iomap(pdev, IVNTB_MEMORY_BAR, sizeof(*dev->control));
	if (!dev->ivshmem || !dev->control)
		return -ENOMEM;
	if (readl(&dev->control->magic) != IVNTB_MAGIC)
		return -ENODEV;
	if (readl(&dev->control->version) != IVNTB_VERSION)
		return dev_err_probe(&pdev->dev, -EPROTO, "the host has layout %u, not %u\n",
				     readl(&dev->control->version), IVNTB_VERSION);

	ports = readl(&dev->control->port_count);
	dev->port = readl(dev->ivshmem + IVSHMEM_OWN_ID);
	if (ports < 2 || ports > IVNTB_MAX_PORTS || (u32)dev->port >= ports)
		return dev_err_probe(&pdev->dev, -EPROTO, "cannot be port %d of %u\n",
				     dev->port, ports);
	dev->own = &dev->control->ports[dev->port];
	dev->peer_count = ports - 1;
	dev->window_count = readl(&dev->control->window_count);
	dev->window_size = readq(&dev->control->window_size);
	return 0;
}

/* All that it takes is managed, the vectors too, and so released after remove. */
static int ivntb_enable_pci(struct pci_dev *pdev)
{
	int err = pcim_enable_device(pdev);

	if (err)
		return err;
	pci_set_master(pdev);
	return dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
}

static int ivntb_request_irqs(struct ivntb *dev, struct pci_dev *pdev)
{
	int vector, err;

	err = pci_alloc_irq_vectors(pdev, IVNTB_VECTORS, IVNTB_VECTORS, PCI_IRQ_MSIX);
	if (err < 0)
		return dev_err_probe(&pdev->dev, err, "needs %d MSI-X vectors\n", IVNTB_VECTORS);
	for (vector = 0; vector < IVNTB_VECTORS; vector++) {
		err = devm_request_irq(&pdev->dev, pci_irq_vector(pdev, vector),
				       ivntb_handlers[vector], 0, KBUILD_MODNAME, dev);
		if (err)
			return err;
	}
	return 0;
}

static int ivntb_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct ivntb *dev = devm_kzalloc(&pdev->dev, sizeof(*dev), GFP_KERNEL);
	int err;

	if (!dev)
		return -ENOMEM;
	dev->chip = ivntb_chosen_chip;
	dev->ntb.pdev = pdev;
	dev->ntb.ops = &dev->ops;
	spin_lock_init(&dev->lock);
	pci_set_drvdata(pdev, dev);

	err = ivntb_enable_pci(pdev);
	if (err)
		return err;
	err = ivntb_map_control(dev, pdev);
	if (err)
		return err;
	ivntb_init_link(dev);
	ivntb_init_registers(dev);
	ivntb_init_windows(dev);

	/* No event can precede registration: the link is disabled, and all else is masked. */
	err = ivntb_request_irqs(dev, pdev);
	if (err)
		return err;
	err = ivntb_reset(dev);
	if (err)
		return err;
	return ntb_register_device(&dev->ntb);
}

static void ivntb_remove(struct pci_dev *pdev)
{
	struct ivntb *dev = pci_get_drvdata(pdev);

	ntb_unregister_device(&dev->ntb);
	ivntb_reset(dev);
}

/* Not exported to udev: most ivshmem devices are no NTB, and must be left alone. */
static const struct pci_device_id ivntb_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, PCI_DEVICE_ID_IVSHMEM) },
	{ }
};

static struct pci_driver ivntb_driver = {
	.name = KBUILD_MODNAME,
	.id_table = ivntb_ids,
	.probe = ivntb_probe,
	.remove = ivntb_remove,
};

static int __init ivntb_init(void)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(ivntb_chips); i++) {
		if (!strcmp(chip, ivntb_chips[i].name)) {
			ivntb_chosen_chip = &ivntb_chips[i];
			return pci_register_driver(&ivntb_driver);
		}
	}
	pr_err(KBUILD_MODNAME ": no chip is called '%s'\n", chip);
	return -EINVAL;
}
module_init(ivntb_init);

static void __exit ivntb_exit(void)
{
	pci_unregister_driver(&ivntb_driver);
}
module_exit(ivntb_exit);

MODULE_DESCRIPTION("Virtual NTB between QEMU guests");
MODULE_LICENSE("Dual MIT/GPL");
