"""A peer that talks nonsense. It is played by hand, with the kernel's ntb_tool."""

import re
import struct
import unittest
import zlib

from cluster import await_link, link, wait_until
from rig import Guests, device_name

HELLO, OFF, WINDOW = 1, 2, 3
SYNC, CALL = 0, 2
PAGE = 4096
BELLS, MESSAGES = 128, 8320  # Offsets in a mailbox.
TOOL = f"/sys/kernel/debug/ntb_tool/{device_name()}"


def crc(data, seed=0xFFFFFFFF):
    """As the kernel's crc32_le, which inverts neither the seed nor the result."""
    return zlib.crc32(data, seed ^ 0xFFFFFFFF) ^ 0xFFFFFFFF


class Impostor:
    def __init__(self, guest, nonce):
        self.guest = guest
        self.nonce = nonce
        self.peer_nonce = self.mailbox = self.sent = 0

    def write(self, words):
        self.guest.run("; ".join(f"echo {word:#x} >{TOOL}/peer0/spad{index}"
                                 for index, word in enumerate(words)))
        self.ring()

    def ring(self):
        self.guest.run(f"echo s 2 >{TOOL}/peer_db")

    def seed(self):
        return crc(struct.pack("<II", self.nonce, self.peer_nonce))

    def say(self, kind, argument, first, second, version=1):
        words = [0xD5 << 24 | version << 18 | kind << 16 | argument, first, second]
        seed = self.seed() if kind == WINDOW else 0xFFFFFFFF
        self.write([*words, crc(struct.pack("<III", *words), seed)])

    def hear(self, kind, echo=None):
        def words():
            return [int(word, 0) for word in
                    self.guest.run(f"cat {TOOL}/spad[0-2]").stdout.split()]
        wait_until(lambda: words()[0] >> 16 & 3 == kind and echo in (None, words()[2]),
                   f"the driver sends a greeting of kind {kind}")
        return words()

    def greet(self):
        """Gets the driver to expose its pool."""
        self.say(HELLO, 1, self.nonce, 0)
        self.peer_nonce = self.hear(HELLO, echo=self.nonce)[1]
        self.say(HELLO, 1, self.nonce, self.peer_nonce)
        self.mailbox = (self.hear(WINDOW)[0] & 0xFFFF) * 0x10000 + PAGE

    def offer(self, address, order=20, index=0, mailbox=0):
        self.say(WINDOW, mailbox, address & 0xFFFFFFFF | order << 6 | index, address >> 32)

    def post(self, offset, data):
        text = "".join(f"\\{byte:03o}" for byte in data)
        self.guest.run(f"printf '{text}' | dd of={TOOL}/peer0/peer_mw0 bs={len(data)} "
                       f"iflag=fullblock oflag=seek_bytes seek={self.mailbox + offset} "
                       "conv=notrunc")
        self.ring()

    def open_window(self):
        self.greet()
        self.guest.run(f"echo {1 << 20} >{TOOL}/peer0/mw_trans0")
        report = self.guest.run(f"cat {TOOL}/peer0/mw_trans0").stdout
        self.offer(int(re.search(r"DMA Address\s+(\w+)", report)[1], 0))

    def join(self):
        self.open_window()
        record = struct.pack("<QIII", 0, 8, PAGE, 0)
        self.post(0, record + struct.pack("<I", crc(record, self.seed())))
        self.send(SYNC, self.nonce, b"")

    def send(self, kind, name, body, damage=0):
        def message(check):
            return struct.pack("<QIHBBQ", self.sent, check, len(body), kind, 0, name) + body
        self.sent += 1
        whole = message(crc(message(0), self.seed()) ^ damage)
        self.post(MESSAGES + 512 * self.sent + 8, whole[8:])
        self.post(MESSAGES + 512 * self.sent, whole[:8])


class NonsenseFromThePeer(unittest.TestCase):
    """Each test ends with the real driver in the impostor's place, and the link up."""

    @classmethod
    def setUpClass(cls):
        cls.guests = cls.enterClassContext(Guests())
        cls.victim, cls.other = cls.guests
        cls.victim.run("modprobe porpoise_ntb")

    def setUp(self):
        self.other.run(f"modprobe ntb_tool && echo Y >{TOOL}/link && "
                       f"echo Y >{TOOL}/peer0/link_event && "
                       f"echo 0x0:{1 << 20} >{TOOL}/peer0/peer_mw_trans0")
        self.impostor = Impostor(self.other, nonce=1000)

    def tearDown(self):
        # ntb_tool itself oopses if it is unloaded with a window open.
        self.other.run(f"echo 0 >{TOOL}/peer0/mw_trans0; echo 0:0 >{TOOL}/peer0/peer_mw_trans0; "
                       "rmmod ntb_tool && modprobe porpoise_ntb")
        await_link(self.victim, "up")
        self.assertEqual(link(self.victim, "problem"), "")
        self.other.run("rmmod porpoise_ntb")
        self.guests.check_kernel_logs()

    def assert_problem(self, words):
        wait_until(lambda: words in link(self.victim, "problem"), f"the problem is '{words}'")
        self.assertEqual(link(self.victim, "state"), "refused")

    def test_another_client_or_another_version_is_named(self):
        self.impostor.write([4, 1, 2, 0x400000])
        self.assert_problem("nonsense (0x00000004); another NTB client")
        self.assertNotEqual(link(self.victim, "counters/bad_greetings"), "0")
        self.impostor.say(HELLO, 7, 1000, 0, version=9)
        self.assert_problem("speaks version 9 and ours version 1")

    def test_impossible_windows_are_refused(self):
        for nonce, (window, words) in enumerate([
                (dict(index=63), "impossible window: number 63"),
                (dict(mailbox=16), "mailbox at 1048576"),
                (dict(order=63), "enlarge its BAR")], 1):
            impostor = Impostor(self.other, nonce)
            impostor.greet()
            impostor.offer(0x10000000, **window)
            self.assert_problem(words)
            impostor.hear(OFF)

    def test_wrong_and_damaged_messages_restart_the_link(self):
        def offer(offset, size):
            return struct.pack("<QQII", offset, size, 2, 0)
        for nonce, message in enumerate([
                (CALL, 2, offer(0, PAGE), 1),  # Its checksum is wrong.
                (CALL, 2, offer(1 << 20, PAGE)),
                (CALL, 2, offer(PAGE, 2**64 - PAGE)),
                (CALL, 3, offer(0, PAGE)),
                (CALL, 2, b"short"),
                (99, 2, b"")], 1):
            before = int(link(self.victim, "counters/bad_messages"))
            impostor = Impostor(self.other, nonce)
            impostor.join()
            await_link(self.victim, "up")
            impostor.send(*message)
            await_link(self.victim, "connecting")
            self.assertEqual(int(link(self.victim, "counters/bad_messages")), before + 1)

    def test_a_window_that_carries_nothing_is_named(self):
        self.impostor.open_window()
        self.assert_problem("stores do not arrive through its window")

    def test_a_gap_in_the_bells_is_noticed(self):
        self.impostor.join()
        await_link(self.victim, "up")
        self.impostor.post(BELLS + 8, struct.pack("<Q", (1 + 1024) << 40))
        wait_until(lambda: link(self.victim, "counters/bell_overruns") == "1", "it is counted")
        self.assertEqual(link(self.victim, "state"), "up")

    def test_a_sound_call_is_taken(self):
        """Shows that the messages above fail for their faults, not for the impostor's."""
        self.impostor.join()
        await_link(self.victim, "up")
        self.impostor.send(CALL, 2, struct.pack("<QQII", 0, PAGE, 2, 0))
        wait_until(lambda: self.victim.run("cat /sys/class/misc/porpoise/connections").stdout
                   == "1\n", "the call is parked")


if __name__ == "__main__":
    unittest.main()
