"""The control area of the virtual NTB. driver/virtual/layout.h explains each field.

ctypes stores a field in one piece, which the struct module does not.
"""

import enum
from ctypes import Structure, c_uint8, c_uint32, c_uint64

MAGIC = 0x42544E56
VERSION = 1
MAX_PORTS = 4
HOST_ID = MAX_PORTS
VECTORS = 3
HOST_VECTOR = 0
REPORT_SERIAL_SHIFT = 8


class Opcode(enum.IntEnum):
    RESET = 1
    ENABLE_LINK = 2
    DISABLE_LINK = 3
    TRANSLATE = 4


class Command(Structure):
    _fields_ = [("opcode", c_uint32), ("window_port", c_uint32), ("window", c_uint32),
                ("target_port", c_uint32), ("address", c_uint64), ("size", c_uint64)]


class PortRegisters(Structure):
    _fields_ = [("reachable", c_uint32), ("link_report", c_uint32), ("commands_done", c_uint32),
                ("link_seen", c_uint32), ("commands_sent", c_uint32), ("messages_taken", c_uint32),
                ("command", Command), ("messages", c_uint64 * 4), ("doorbells", c_uint8 * 32),
                ("scratchpads", c_uint32 * 128)]


class Control(Structure):
    _fields_ = [("magic", c_uint32), ("version", c_uint32), ("port_count", c_uint32),
                ("window_count", c_uint32), ("window_size", c_uint64),
                ("ports", PortRegisters * MAX_PORTS)]
