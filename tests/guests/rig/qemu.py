"""QEMU's command line."""

import re
from dataclasses import dataclass
from pathlib import Path

from . import layout
from .options import FIRST_ADAPTER_SLOT, Disk, Options, host_name

KERNEL_ARGUMENTS = [
    "console=ttyS0 loglevel=5 printk.devkmsg=on panic=-1",
    # What finds faults. Memory that a driver forgets to zero must not be zero by luck.
    "slub_debug=FZP page_poison=0 init_on_alloc=0 sysctl.kernel.hung_task_timeout_secs=60",
    # What costs an emulated CPU time, or misfires when the host is busy.
    "mitigations=off cryptomgr.notests no_timer_check tsc=reliable rcupdate.rcu_expedited=1",
    # QEMU translates code anew for each address that it runs at.
    "norandmaps",
]


@dataclass(frozen=True)
class Descriptors:
    """What QEMU inherits."""
    kernel: int
    ramdisk: int
    ram: int
    agent: int
    adapters: list[int]
    network: dict[int, int]  # By peer.


def path_of(descriptor: int) -> str:
    return f"/proc/self/fd/{descriptor}"


def clock_arguments() -> list[str]:
    """A guest's cycle counter is the host's. If the host is busy while the guest's kernel measures
    its frequency, the guest's time can run a hundred times too fast."""
    # On x86, where the name is in lower case, this is twice that frequency in MHz.
    found = re.search(r"^bogomips\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return [f"tsc_early_khz={round(float(found[1]) * 500)}"] if found else []


def machine_arguments(options: Options, ram: int) -> list[str]:
    return [
        "-accel", "tcg,thread=multi", "-M", "q35,memory-backend=ram,sata=off,smbus=off",
        "-cpu", "max,la57=off",
        # Unless there could be a second CPU, atomic instructions are not atomic between guests.
        "-smp", f"{options.cpus},maxcpus={max(options.cpus, 2)}",
        "-m", str(options.memory_mib),
        "-object", f"memory-backend-file,id=ram,size={options.memory_mib}M,share=on,"
                   f"mem-path={path_of(ram)}",
        "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-nic", "none",
    ]


def device_arguments(index: int, descriptors: Descriptors) -> list[str]:
    words = [
        "-serial", "stdio",
        "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
        "-chardev", f"socket,id=agent,fd={descriptors.agent}",
        "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent,nr=1",
    ]
    for peer, end in sorted(descriptors.network.items()):
        words += ["-netdev", f"dgram,id=net{peer},local.type=fd,local.str={end}",
                  "-device", f"virtio-net-pci,netdev=net{peer},romfile=,"
                             f"mac=52:54:00:77:{index:02x}:{peer:02x}"]
    for adapter, server in enumerate(descriptors.adapters):
        words += ["-chardev", f"socket,id=ntb{adapter},fd={server}",
                  "-device", f"ivshmem-doorbell,chardev=ntb{adapter},vectors={layout.VECTORS},"
                             f"addr={FIRST_ADAPTER_SLOT + adapter:x}"]
    return words


def disk_arguments(disk: Disk) -> list[str]:
    return ["-drive", f"file={disk.image},format=raw,if=virtio,cache=unsafe",
            "-netdev", f"user,id=admin,restrict=on,hostfwd=tcp:127.0.0.1:{disk.ssh_port}-:22",
            "-device", "virtio-net-pci,netdev=admin,romfile=",
            "-kernel", str(disk.kernel), "-initrd", str(disk.ramdisk)]


def command_line(index: int, options: Options, settings: Path,
                 descriptors: Descriptors) -> list[str]:
    """The guest's console goes to standard output."""
    # modprobe reads the chip from here, so that it outlasts a reload of the driver.
    arguments = [*KERNEL_ARGUMENTS, *clock_arguments(), f"ntb_hw_ivshmem.chip={options.chip}",
                 f'rig_settings="{settings}"', options.kernel_arguments]
    boot = ["-kernel", path_of(descriptors.kernel), "-initrd", path_of(descriptors.ramdisk)]
    if options.disks:
        boot = disk_arguments(options.disks[index])
        arguments.append(f"root=/dev/vda rw net.ifnames=0 systemd.hostname={host_name(index)}")
    return ["qemu-system-x86_64", *machine_arguments(options, descriptors.ram),
            *device_arguments(index, descriptors), *boot, "-append", " ".join(arguments)]
