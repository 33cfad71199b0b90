"""Keeps the adapters of a set of guests running, on a thread that sleeps until a driver rings."""

import select
import socket
import threading

from .adapter import Adapter
from .bell import Bell
from .errors import RigError
from .memory import Ram
from .options import MIB, Options
from .remapper import Remapper


class Switchboard:
    def __init__(self, options: Options) -> None:
        self._adapters = [Adapter(options.count, options.window_mib * MIB)
                          for _ in range(options.adapters)]
        self._lock = threading.Lock()
        self._failure: Exception | None = None
        self._stop = Bell()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def power_on(self, port: int, ram: Ram, remapper: Remapper,
                 ivshmem_sockets: list[socket.socket]) -> None:
        with self._lock:
            for adapter, qemu in zip(self._adapters, ivshmem_sockets, strict=True):
                adapter.power_on(port, ram, remapper, qemu)

    def power_off(self, port: int) -> None:
        with self._lock:
            for adapter in self._adapters:
                adapter.power_off(port)

    def set_cable(self, port: int, adapter: int, plugged: bool, silently: bool = False) -> None:
        if adapter not in range(len(self._adapters)):
            raise RigError(f"there is no adapter {adapter}: guests have {len(self._adapters)}")
        with self._lock:
            self._adapters[adapter].set_cable(port, plugged, silently)

    def close(self) -> None:
        self._stop.ring()
        self._thread.join()
        self._stop.close()
        for adapter in self._adapters:
            adapter.ivshmem.close()
        if self._failure:
            raise RigError(f"the virtual NTB stopped: {self._failure!r}") from self._failure

    def _serve(self) -> None:
        bells = {adapter.ivshmem.host_bell.fileno(): adapter for adapter in self._adapters}
        waiter = select.poll()
        for descriptor in (*bells, self._stop.fileno()):
            waiter.register(descriptor, select.POLLIN)
        try:
            while self._stop.fileno() not in (rung := dict(waiter.poll())):
                for bell in rung:
                    bells[bell].ivshmem.host_bell.silence()
                    with self._lock:
                        bells[bell].serve()
        except Exception as failure:  # close() raises it, on a thread that can tell someone.
            self._failure = failure
