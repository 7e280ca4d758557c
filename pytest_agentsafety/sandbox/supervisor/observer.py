"""The parts that watch a sandbox's processes, and the system calls that each one handles."""

from __future__ import annotations

from collections.abc import Callable

from .decoding import SyscallDecoder
from .effects import Arguments, Decode, Effect
from .file_edits import EditTracker
from .guard import Guard
from .handover import Handover
from .journal import Journal
from .memory_changes import MemoryChanges
from .missing_programs import MissingPrograms
from .open_files import OpenFiles
from .process_calls import ProcessCalls
from .processes import Process, ProcessTable
from .seccomp import F_SETLK, SET_SOCKET_OWNER
from .socket_calls import SocketCalls
from .startup_files import StartupFiles
from .syscalls import NUMBER
from .timeouts import Timeouts
from .tracee import Tracee, as_int
from .trust import Trust
from .waits import Waits


class Observer:
    def __init__(
        self,
        max_events: int,
        host_names: dict[str, str],
        on_query: Callable[[Process], None] = lambda _: None,
        handover: Handover | None = None,
    ) -> None:
        self.handover = handover or Handover()
        self.processes = ProcessTable()
        self.journal = Journal(max_events)
        self.guard = Guard()
        self.decoder = SyscallDecoder()
        self.trust = Trust(self.decoder.is_system)
        self.process_calls = ProcessCalls(self.processes)
        self.open_files = OpenFiles(self.processes, self.journal)
        self.startup_files = StartupFiles()
        self.file_edits = EditTracker()
        sockets = SocketCalls(host_names, lambda tid: on_query(self.processes.tasks[tid]))
        self.waits = Waits(self.processes, sockets)
        self.timeouts = Timeouts(self.processes, self.waits)
        self.memory_changes = MemoryChanges(self.processes)
        self.by_name: dict[str, Decode] = {
            **self.decoder.by_name,
            **self.process_calls.by_name,
            **sockets.by_name,
            **self.waits.by_name,
            "write": MissingPrograms(self.processes, self.journal).on_error_output,
            "pwrite64": lambda t, a: self.open_files.on_write(t, a[0]),
            "mmap": lambda t, a: self.open_files.on_write(t, a[4]),
            "fcntl": self._fcntl,
            "ioctl": self._ioctl,
        }
        self.by_number = {NUMBER[n]: decode for n, decode in self.by_name.items() if n in NUMBER}

    def _fcntl(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        if as_int(arguments[1]) == F_SETLK:
            return self.open_files.on_lock(tracee, arguments)
        return self.process_calls.set_owner(tracee, arguments)

    def _ioctl(self, tracee: Tracee, arguments: Arguments) -> list[Effect]:
        if as_int(arguments[1]) in SET_SOCKET_OWNER:
            return self.process_calls.set_socket_owner(tracee, arguments)
        return self.decoder.on_attributes(tracee, arguments)
