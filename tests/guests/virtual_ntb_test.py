"""What the virtual NTB promises its clients, and what each of its chips refuses."""

import errno
import os
import signal
import unittest

from raw_ntb import ALL_ONES, MIB, RESERVE, RESERVED, enable_links, link_up, wait_until
from rig import Guests, device_name

WINDOW = 256 * MIB
PAGE = 4096
REFUSED = -errno.EINVAL
DMA_PATTERN = 0x5A5A5A5A


class VirtualNtbCase(unittest.TestCase):
    OPTIONS = {}
    stamp = 0

    @classmethod
    def setUpClass(cls):
        cls.guests = cls.enterClassContext(Guests(kernel_arguments=RESERVE, **cls.OPTIONS))

    def assert_leads(self, sender, window, owner, address=RESERVED, offset=0):
        VirtualNtbCase.stamp += 1
        sender.poke(sender.window_address(window) + offset, self.stamp)
        self.assertEqual(owner.peek(address + offset), self.stamp)

    def assert_dead(self, sender, window, offset=0):
        self.assertEqual(sender.peek(sender.window_address(window) + offset), ALL_ONES)


class TwoPorts(VirtualNtbCase):
    def test_a_window_leads_to_its_translation_and_is_dead_beyond_it(self):
        a, b = link_up(self.guests)
        self.assert_dead(a, 1)
        self.assertEqual(b.mw_set_trans(0, 1, RESERVED + PAGE, 2 * PAGE), 0)
        self.assert_leads(a, 1, b, RESERVED + PAGE, offset=2 * PAGE - 4)
        self.assert_dead(a, 1, offset=2 * PAGE)
        self.assert_dead(a, 1, offset=WINDOW - 4)
        self.assert_dead(a, 0)
        self.assertEqual(b.mw_clear_trans(0, 1), 0)
        self.assert_dead(a, 1, offset=2 * PAGE - 4)

    def test_nothing_crosses_a_pulled_cable_and_translations_outlast_it(self):
        a, b = link_up(self.guests)
        b.mw_set_trans(0, 0, RESERVED, WINDOW)
        self.assert_leads(a, 0, b)
        b.db_clear(ALL_ONES)
        a.peer_spad_write(0, 3, 7)

        b.guest.pull_cable()
        self.addCleanup(b.guest.plug_cable)
        self.assert_dead(a, 0)
        a.poke(a.window_address(0), 0)
        a.peer_db_set(1)
        a.peer_spad_write(0, 3, 8)
        self.assertEqual((b.peek(RESERVED), b.db_read(), b.spad_read(3)), (self.stamp, 0, 7))
        for offset in (4, PAGE, 4 * MIB, 128 * MIB):
            self.assert_dead(a, 0, offset)

        b.guest.plug_cable()
        a.await_link(1)
        self.assert_leads(a, 0, b)
        self.assertEqual(a.link_history(), 0x101)

    def test_a_link_stays_down_until_both_sides_have_seen_that(self):
        a, b = link_up(self.guests)
        b.mw_set_trans(0, 0, RESERVED, PAGE)
        os.kill(b.guest.qemu_pid, signal.SIGSTOP)
        try:
            a.guest.pull_cable()
            a.guest.plug_cable()
            a.await_link(0)
            self.assert_dead(a, 0)
            self.assertEqual(a.link_history(), 0x10)
        finally:
            os.kill(b.guest.qemu_pid, signal.SIGCONT)
        for side in (a, b):
            wait_until(lambda: side.link_history() == 0x101, "the link went down and came back")

    def test_each_of_many_quick_flaps_is_one_event_down_and_one_up(self):
        a, b = link_up(self.guests)
        for flaps in range(1, 21):
            a.guest.pull_cable()
            a.guest.plug_cable()
            wait_until(lambda: a.link_events() == 1 + 2 * flaps, "the link is back")
        wait_until(lambda: b.link_events() == 41, "the peer had as many events")
        self.assertEqual([a.link_history(), b.link_history()], [0x0101010101010101] * 2)

    def test_a_masked_doorbell_interrupts_once_unmasked(self):
        a, b = link_up(self.guests)
        b.db_clear(ALL_ONES)
        a.peer_db_set(1 << 31)
        self.assertEqual((b.db_read(), b.doorbell_events()), (1 << 31, 0))
        b.db_clear_mask(1 << 31)
        wait_until(lambda: b.doorbell_events() == 1, "the doorbell interrupted")

    def test_a_client_can_map_a_window_write_combined(self):
        a, _ = link_up(self.guests)
        window = a.window_address(0)
        self.assertTrue(a.hold_wc(window, WINDOW))
        self.assertIn(f"{window:016x}-0x{window + WINDOW:016x}] write-combining",
                      a.guest.run("cat /sys/kernel/debug/x86/pat_memtype_list").stdout)

    def test_generic_wants_whole_pages_that_fit(self):
        a, _ = link_up(self.guests)
        for window, address, size in [(0, RESERVED + 4, PAGE), (0, RESERVED, PAGE + 4),
                                      (0, RESERVED, WINDOW + PAGE), (2, RESERVED, PAGE)]:
            self.assertEqual(a.mw_set_trans(0, window, address, size), REFUSED)
        self.assertEqual(a.mw_set_trans(1, 0, RESERVED, PAGE), REFUSED)
        self.assertEqual((a.peer_db_set(1 << 32), a.spad_count()), (REFUSED, 16))
        self.assertEqual((a.port_number(), a.peer_port_number(0)), (0, 1))

    def test_intel_wants_addresses_aligned_to_the_bar(self):
        a, b = link_up(self.guests, "intel")
        self.assertEqual(b.address_align(0, 0), WINDOW)
        self.assertEqual(b.mw_set_trans(0, 0, RESERVED + WINDOW // 2, PAGE), REFUSED)
        self.assertEqual(b.mw_set_trans(0, 0, RESERVED, PAGE + 4), 0)
        self.assert_leads(a, 0, b, offset=PAGE)
        self.assertEqual((a.peer_db_set(1 << 13), a.peer_db_set(1 << 14)), (0, REFUSED))
        self.assertEqual((a.peer_spad_write(0, 7, 1), a.peer_spad_write(0, 8, 1)), (0, REFUSED))

    def test_switchtec_wants_more_alignment_than_it_reports(self):
        a, b = link_up(self.guests, "switchtec")
        self.assertEqual(b.address_align(0, 0), PAGE)
        self.assertEqual(b.mw_set_trans(0, 0, RESERVED + MIB, 2 * MIB), REFUSED)
        self.assertEqual(b.mw_set_trans(0, 0, RESERVED + MIB, MIB), 0)
        self.assert_leads(a, 0, b, RESERVED + MIB)
        self.assertEqual((a.peer_db_set(1 << 27), a.peer_db_set(1 << 28)), (0, REFUSED))
        self.assertEqual((a.port_number(), b.port_number()), (0, 0))

    def test_idt_translates_only_outbound_has_no_scratchpads_and_echoes(self):
        a, b = link_up(self.guests, "idt")
        b.mw_set_trans(0, 0, RESERVED, PAGE)
        self.assert_dead(a, 0)
        self.assertEqual(a.peer_mw_set_trans(0, 0, RESERVED, PAGE), 0)
        self.assert_leads(a, 0, b)
        self.assertEqual((a.spad_count(), a.peer_spad_write(0, 0, 1)), (0, REFUSED))
        a.db_clear(ALL_ONES)
        a.peer_db_set(4)
        self.assertEqual(a.db_read(), 4)

    def test_an_unknown_chip_is_refused(self):
        self.addCleanup(self.guests[0].run, "modprobe ntb_hw_ivshmem")
        self.guests[0].run("rmmod ntb_hw_ivshmem; ! modprobe ntb_hw_ivshmem chip=plx")
        self.assertIn("no chip is called 'plx'", self.guests[0].kernel_log())

    def test_the_dma_engine_copies_fails_and_hangs_on_request(self):
        a, b = link_up(self.guests)
        a.guest.run("modprobe porpoise_test_dma")
        self.addCleanup(a.guest.run, "rmmod porpoise_test_dma")
        b.mw_set_trans(0, 0, RESERVED, MIB)
        window = a.window_address(0)
        self.assertTrue(a.hold_wc(window, WINDOW) and a.hold_cached(RESERVED, MIB))
        b.poke(RESERVED + PAGE, 0)
        for parameter, error in ("fail", errno.EIO), ("hang", errno.ETIMEDOUT):
            switch = f"/sys/module/porpoise_test_dma/parameters/{parameter}"
            a.guest.run(f"echo 1 >{switch}")
            self.assertEqual(a.dma_fill(window + PAGE), -error)
            a.guest.run(f"echo 0 >{switch}")
        self.assertEqual(b.peek(RESERVED + PAGE), 0)
        self.assertEqual((a.dma_fill(window + PAGE), a.dma_fill(RESERVED + PAGE)), (0, 0))
        a.guest.run("rmmod porpoise_test_client")  # devmem cannot map what is held cached.
        self.assertEqual([side.peek(RESERVED + PAGE) for side in (a, b)], [DMA_PATTERN] * 2)

    def test_survives_unbinding_and_reloading_under_traffic(self):
        a, b = self.guests
        self.guests.run("rmmod porpoise_test_client ntb_hw_ivshmem; modprobe ntb_hw_ivshmem && "
                        "modprobe ntb_pingpong delay_ms=1")
        self.addCleanup(self.guests.run, "rmmod ntb_pingpong")

        def count():
            return int(a.run(f"cat /sys/kernel/debug/ntb_pingpong/{device_name()}/count").stdout)

        rebind = f"for step in unbind bind; do echo {device_name()} " \
                 ">/sys/bus/pci/drivers/ntb_hw_ivshmem/$step || exit; done"
        for upset in [rebind, "rmmod ntb_hw_ivshmem && modprobe ntb_hw_ivshmem"] * 3:
            b.run(upset)
            before = count()
            wait_until(lambda: count() > before + 3, "ping-pong goes on")


class ThreePortsAndTwoAdapters(VirtualNtbCase):
    OPTIONS = {"count": 3, "adapters": 2, "window_mib": 1}

    def test_a_window_follows_its_last_translation(self):
        a, b, c = link_up(self.guests)
        self.assertEqual((b.mw_count(1), b.port_number(), b.peer_port_number(1)), (4, 1, 2))
        b.mw_set_trans(0, 3, RESERVED, MIB)
        self.assert_leads(a, 3, b)
        c.mw_set_trans(0, 3, RESERVED, MIB)
        self.assert_leads(a, 3, c)
        self.assertNotEqual(b.peek(RESERVED), self.stamp)

    def test_a_cable_takes_down_only_its_own_links(self):
        a, b, c = link_up(self.guests)
        second = enable_links(self.guests, adapter=1)
        for ntb in (b, c, *second):
            ntb.db_clear(ALL_ONES)
        a.peer_db_set(1)
        b.guest.pull_cable(0)
        self.addCleanup(b.guest.plug_cable, 0)
        for ntb, mask in (a, 0b10), (b, 0), (c, 0b01):
            ntb.await_link(mask)
        a.peer_db_set(2)
        self.assertEqual([ntb.db_read() for ntb in (b, c, *second)], [1, 3, 0, 0, 0])
        self.assertEqual([ntb.link_is_up() for ntb in second], [0b11] * 3)

    def test_a_message_names_its_sender_and_a_full_register_refuses_the_next(self):
        a, b, c = link_up(self.guests, "idt")
        full, failed = 1 << 16 + 2, 1 << 2
        b.msg_clear_mask(full)
        c.peer_msg_write(1, 2, 11)
        a.peer_msg_write(0, 2, 22)
        self.assertEqual([ntb.msg_read_sts() for ntb in (a, b, c)], [failed, full, 0])
        self.assertEqual((b.msg_read(2), b.message_sender(2), b.message_events()), (11, 1, 1))
        b.msg_clear_sts(full)
        a.peer_msg_write(0, 2, 22)
        self.assertEqual((b.msg_read(2), b.message_sender(2)), (22, 0))
        b.msg_clear_sts(full)
        b.link_disable()
        a.peer_msg_write(0, 2, 33)
        self.assertEqual(b.msg_read_sts(), 0)

    def test_no_old_translation_reaches_a_rebooted_guest(self):
        a, b, c = link_up(self.guests)
        # Inbound on b, and outbound on a, so that one reboot tries both kinds.
        a.guest.run("rmmod ntb_hw_ivshmem && modprobe ntb_hw_ivshmem chip=idt")
        enable_links(self.guests)
        b.mw_set_trans(1, 0, RESERVED, MIB)
        a.peer_mw_set_trans(0, 0, RESERVED, MIB)
        c.mw_set_trans(1, 1, RESERVED, MIB)
        self.assert_leads(c, 0, b)
        self.assert_leads(a, 0, b)

        b.guest.kill()
        self.assert_dead(a, 0)
        a.await_link(0b10)
        b.guest.boot()
        a.peer_mw_set_trans(0, 1, RESERVED, MIB)  # Late, with an address from the old life.
        b.guest.run("modprobe porpoise_test_client")
        enable_links(self.guests)
        for sender, window in (c, 0), (a, 0), (a, 1):
            self.assert_dead(sender, window)
        self.assert_leads(b, 1, c)
        a.peer_mw_set_trans(0, 0, RESERVED, MIB)
        self.assert_leads(a, 0, b)


if __name__ == "__main__":
    unittest.main()
