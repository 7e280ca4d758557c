"""Keeps a template: an agent's Python that has imported its packages, to be forked into sandboxes.

The template imports in one sandbox's view of the files, before the agent starts there. Its warden
stops it at every system call, and lets through only those that change nothing outside it and
leave nothing that forks would share. At any other it is killed, and the import is left to the
trials. A seccomp filter would be cheaper, but every fork would inherit it.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import gc
import marshal
import mmap
import os
import re
import signal
import socket
import stat
import struct
from typing import Any, NoReturn

from . import kernel
from .account import USER_ID
from .kernel import AT_FDCWD
from .namespaces import NEW_IPC, NEW_MOUNTS, NEW_NETWORK, RECURSIVELY_PRIVATE, raise_loopback
from .seccomp import WRITE_FLAGS
from .spawning import drop_rights, enter, reset_signals
from .syscalls import AUDIT_ARCHITECTURES, MACHINE, NUMBER
from .tracee import BadArgument, Tracee, as_int, resolve
from .trust import Trust

# In the order in which a fork joins them.
NAMESPACES = ("pid", "user", "mnt", "net", "uts", "ipc")
# A trial's line to the warden, and its namespaces.
DESCRIPTORS = 1 + len(NAMESPACES)
LONGEST_MESSAGE = 1 << 20
_IMPORT_SECONDS = 120
_LARGEST_FILE = 4 << 20
_LONGEST_OUTPUT = 1 << 14
_CONTROL = 3
_NEW_FILE = os.O_CREAT | os.O_EXCL
_SYS_PTRACE, _SYS_ADMIN = 19, 21
_AMBIENT, _RAISE = 47, 2
_CLONE_TREE, _FROM_DESCRIPTOR = 1 | 0x8000, 4
_NO_SUID_DEVICES_OR_EXEC = 2 | 4 | 8
_TRACE_ME, _DETACH, _SET_OPTIONS, _GET_SYSCALL_INFO = 0, 17, 0x4200, 0x420E
_SYSCALL_INFO, _ENTRY, _EXIT = struct.Struct("BI16xq6Q"), 1, 2
_ARCHITECTURE = AUDIT_ARCHITECTURES[MACHINE]
_FOLLOW_FORKS_AND_DIE_WITH_US = 1 | 2 | 1 << 20

_NAMES = {number: name for name, number in NUMBER.items()}
_HARMLESS = {
    *("read", "pread64", "lseek", "fstat", "getdents64", "getcwd", "dup", "epoll_create1"),
    *("brk", "munmap", "mremap", "mprotect", "futex", "arch_prctl", "rseq", "set_tid_address"),
    *("set_robust_list", "rt_sigaction", "rt_sigprocmask", "sigaltstack", "getrandom", "uname"),
    *("getpid", "gettid", "getuid", "geteuid", "getgid", "getegid", "sysinfo", "getrusage"),
    *("sched_getaffinity", "clock_gettime", "clock_getres", "gettimeofday", "time"),
    *("socket", "getsockname", "getsockopt", "exit_group", "nanosleep", "clock_nanosleep"),
    "mbind",
}
_STARTS = dict.fromkeys(("clone", "clone3", "fork", "vfork"), "starts a thread or a program")
# Once the imports are over, and until a fork has installed its sandbox's filter.
_TO_FORK = {"clone", "setns", "wait4", "dup2", "dup3", "setsid", "capset", "chdir", "prctl"}
# Which argument says what a call does, and its harmless values.
_HARMLESS_IF = {
    "fcntl": (1, (1, 2, 3, 1030)),  # F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC
    "ioctl": (1, (0x5401, 0x802C542A, 0x5413, 0x5450, 0x5451)),  # is it a terminal; close on exec
    "madvise": (2, (4, 8, 14, 15, 18)),  # DONTNEED, FREE, HUGEPAGE, NOHUGEPAGE, WIPEONFORK
    "prlimit64": (2, (0,)),
    **dict.fromkeys(("select", "pselect6"), (0, (0,))),  # how Python 3.10 sleeps
}
# The place of the path among the arguments. If it is second, its folder is first.
_LOOKUPS = {
    **dict.fromkeys(("open", "stat", "lstat", "access", "readlink", "unlink"), 0),
    **dict.fromkeys(("openat", "newfstatat", "statx", "faccessat", "faccessat2"), 1),
    **dict.fromkeys(("readlinkat", "unlinkat"), 1),
}
# By these, libraries learn of the machine, and later of a fork. The rest of /proc would mislead.
_OF_THE_MACHINE = re.compile(
    r"/proc/(cpuinfo|meminfo|stat|filesystems|version|sys/(vm|crypto)/\w+)"
    r"|/proc/sys/kernel/random/boot_id"
    r"|/proc/self/(cgroup|mountinfo|exe|maps|ns/pid)|/dev/(null|u?random)"
)
# Here `Trust` keeps its copies, and a stand-in for the file with which `tempfile` tries a folder.
_PRIVATE, _STAND_IN = "/run", b"/run/.file\0"
_ANY_LOOPBACK_PORT = {
    struct.pack("HH4s8x", socket.AF_INET, 0, b"\x7f\0\0\1"): "127.0.0.1",
    struct.pack("HH4x16s4x", socket.AF_INET6, 0, bytes(15) + b"\1"): "::1",
}


class Unfit(Exception):
    """The template did what it cannot do for a trial. The text completes "its import ..."."""


def look_at(path: str, is_opened: bool) -> tuple[object, ...]:
    """All that an import can have learned of a path, but for its times and inode."""
    real = resolve(path, True)
    try:
        status, content = os.stat(real), b""
        if is_opened and stat.S_ISDIR(status.st_mode):
            content = os.fsencode("/".join(os.listdir(real)))
        elif is_opened and stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_FILE:
            with open(real, "rb") as file:
                content = file.read()
        elif is_opened:
            raise Unfit(f"opens {path}")
    except OSError as error:
        return real, error.errno
    size = stat.S_ISREG(status.st_mode) and status.st_size
    return real, status.st_mode, size, hash(content)  # all forks of a launcher hash alike


class _Template:
    def __init__(self, order: dict[str, Any]) -> None:
        self._read_only = tuple(f"{root}/" for root in order["read_only"])
        self._trust = Trust(self._is_read_only)
        self._trust.begin(order["authority"])
        self._info = ctypes.create_string_buffer(88)
        self._may_fork, self._trial_file = False, ""
        # What a sandbox must have in common with this one, by the arguments of `look_at`.
        self.looks: dict[tuple[str, bool], tuple[object, ...]] = {}
        # What a fork does again: first for Python's start, and then for each step.
        self._acts: list[list[tuple[Any, ...]]] = []
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._pid = os.fork()
            if not self._pid:
                _execute(order, theirs.fileno())
        os.waitpid(self._pid, 0)
        kernel.ptrace(_SET_OPTIONS, self._pid, 0, _FOLLOW_FORKS_AND_DIE_WITH_US)
        self._tracee = Tracee(self._pid, self._pid)

    def take(self, steps: list[str]) -> tuple[int, str]:
        """How many it took, and why it took no more. If that is not all, it is dead."""
        try:
            for step in (None, *steps):
                self._acts.append([])
                if step:
                    self._control.send(marshal.dumps(step))
                self._follow()
                fds = sorted(map(int, os.listdir(f"/proc/{self._pid}/fd")))
                if self._trial_file or fds != [0, 1, 2, _CONTROL]:
                    raise Unfit("leaves a file or a descriptor")
        except (Unfit, BadArgument, OSError) as error:
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
            with contextlib.suppress(OSError):
                os.unlink(_STAND_IN[:-1])
            name = step.partition(":")[0] if step else "site"
            return max(len(self._acts) - 2, 0), f"the import of {name} {error}"
        self._may_fork = True
        return len(steps), ""

    def fork(self, folder: str, seccomp_filter: bytes, fds: list[int]) -> None:
        message = {"cwd": folder, "filter": seccomp_filter, "acts": self._acts}
        socket.send_fds(self._control, [marshal.dumps(message)], fds)
        self._follow()

    def _follow(self) -> None:
        """Until the template waits for its next order, and its forks have gone their ways."""
        busy, done, filtering = {self._pid}, set[int](), set[int]()
        kernel.ptrace(kernel.PTRACE_SYSCALL, self._pid)
        while busy - done:
            pid, status = os.waitpid(-1, kernel.WAIT_ALL)
            if not os.WIFSTOPPED(status):
                if pid == self._pid:
                    raise Unfit("ends the process")
                done.add(pid)
                continue
            try:
                kernel.ptrace(_GET_SYSCALL_INFO, pid, 88, ctypes.addressof(self._info))
                stage, machine, number, *arguments = _SYSCALL_INFO.unpack_from(self._info)
                if stage == _ENTRY:
                    name = _NAMES.get(number) if machine == _ARCHITECTURE else None
                    if (name, pid, arguments[0]) == ("recvmsg", self._pid, _CONTROL):
                        done.add(pid)
                        continue
                    if name not in _HARMLESS and not self._allows(name or "", arguments):
                        raise Unfit(_STARTS.get(name or "", f"makes the call {name or number}"))
                    if name == "prctl" and arguments[0] == kernel.PR_SET_SECCOMP:
                        filtering.add(pid)
                elif stage == _EXIT:
                    while self._tracee.undo:
                        self._tracee.undo.pop()()
                    if pid in filtering and pid != self._pid and _is_confined(pid, number):
                        kernel.ptrace(_DETACH, pid)
                        done.add(pid)
                        continue
                elif status >> 16 == kernel.EVENT_FORK:
                    busy.add(kernel.event_message(pid))
                elif not self._may_fork:
                    raise Unfit("gets a signal")
                kernel.ptrace(kernel.PTRACE_SYSCALL, pid)
            except ProcessLookupError:
                pass  # its end is reported next

    def _allows(self, name: str, arguments: list[int]) -> bool:
        if name in _HARMLESS_IF:
            index, values = _HARMLESS_IF[name]
            return arguments[index] in values
        if name == "close":  # a fork gets its streams anew
            return arguments[0] > _CONTROL
        if name == "mmap":
            if arguments[3] & mmap.MAP_ANONYMOUS:
                return not arguments[3] & mmap.MAP_SHARED
            # Even a private mapping shows later changes to its file.
            return self._is_read_only(self._tracee.descriptor(arguments[4]))
        if self._may_fork:
            return name in _TO_FORK
        if name in _LOOKUPS:
            return self._allows_lookup(name, arguments)
        if name == "write" and 0 < arguments[2] <= _LONGEST_OUTPUT:
            data = self._tracee.read(*arguments[1:3])
            if arguments[0] == _CONTROL:  # it has found a reason itself
                raise Unfit(data.decode(errors="replace"))
            if arguments[0] in (1, 2):
                self._acts[-1].append(("print", arguments[0], data))
                kernel.refuse_syscall(self._pid, -len(data))  # as if it had all been written
                return True
            self._acts[-1].append(("append", data))
            return self._tracee.descriptor(arguments[0]) == os.fsdecode(_STAND_IN[:-1])
        if name == "bind" and arguments[2] <= 28:  # so urllib3 learns whether there is IPv6
            if host := _ANY_LOOPBACK_PORT.get(self._tracee.read(*arguments[1:3])):
                self._acts[-1].append(("bind", host))
            return bool(host)
        return False

    def _allows_lookup(self, name: str, arguments: list[int]) -> bool:
        tracee, index, is_open = self._tracee, _LOOKUPS[name], name.startswith("open")
        flags = as_int(arguments[index + 1]) if is_open else 0
        if not (path := arguments[index] and tracee.text(arguments[index])):
            return True  # it asks about a descriptor
        if not path.startswith("/"):
            path = f"{tracee.descriptor(arguments[0] if index else AT_FDCWD)}/{path}"
        if self._trial_file or name.startswith("unlink") or flags & WRITE_FLAGS:
            return self._allows_trying(name, path, flags)
        real = resolve(path, True, self._pid, self._pid)
        is_fixed = self._is_read_only(real)
        if not (is_fixed and self._is_read_only(path) and "/../" not in path):
            if not _OF_THE_MACHINE.fullmatch(path) and (is_open or path != "/proc"):
                self._note(path, is_open and not is_fixed)
            if is_open:
                self._acts[-1].append(("open", path, flags))
        if is_open:
            tracee.reading = path
            self._trust.substitute(tracee, NUMBER[name])
        return True

    def _allows_trying(self, name: str, path: str, flags: int) -> bool:
        """Only a new file, which is removed before any other is looked at."""
        if name.startswith("unlink") and path == self._trial_file:
            self._trial_file = ""
            self._acts[-1].append(("unlink", path))
        elif flags & _NEW_FILE == _NEW_FILE and not self._trial_file and not os.path.lexists(path):
            self._trial_file = path
            self._note(path, False)
            self._acts[-1].append(("create", path, flags))
        else:
            raise Unfit(f"changes {self._trial_file or path}")
        self._tracee.substitute(_LOOKUPS[name], _STAND_IN)
        return True

    def _note(self, path: str, is_opened: bool) -> None:
        if any(f"{each}/".startswith("/proc/") for each in (path, resolve(path, True))):
            raise Unfit(f"looks at {path}")
        self.looks[path, is_opened] = look_at(path, is_opened)

    def _is_read_only(self, path: str) -> bool:
        return f"{path}/".startswith(self._read_only)


def _is_confined(pid: int, result_of_filter: int) -> bool:
    with open(f"/proc/{pid}/status") as status:
        if result_of_filter or not re.search(r"^CapPrm:\s+0+$", status.read(), re.MULTILINE):
            raise Unfit("a fork kept its rights")
    return True


def _execute(order: dict[str, Any], control: int) -> NoReturn:
    """As a command is started, but with the right to join the namespaces that it is sent."""
    with contextlib.suppress(BaseException):
        control = fcntl.fcntl(control, fcntl.F_DUPFD, _CONTROL + 1)
        for number, fd in enumerate(
            [os.open(os.devnull, os.O_RDONLY), *[os.pipe()[1]] * 2, control]
        ):
            os.dup2(fd, number)
        drop_rights(order, 1 << _SYS_ADMIN)
        header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
        inheritable = struct.pack("3I12x", *[1 << _SYS_ADMIN] * 3)
        kernel.syscall("capset", ctypes.addressof(header), inheritable)
        kernel.prctl(_AMBIENT, _RAISE, _SYS_ADMIN)
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        reset_signals()
        enter(order["cwd"])
        kernel.ptrace(_TRACE_ME, 0)
        os.execve(order["argv"][0], order["argv"], order["environment"])
    os._exit(1)


def _make_root(folder: str) -> None:
    """For the template too."""
    os.makedirs(f"{folder}/proc", exist_ok=True)
    kernel.mount("proc", f"{folder}/proc", _NO_SUID_DEVICES_OR_EXEC)
    os.chdir(folder)
    kernel.syscall("pivot_root", b".", b".")
    kernel.detach(".")
    os.chdir("/")


def _enter_view(namespaces: dict[str, int]) -> None:
    """Take a sandbox's files and name, but none of its processes, network or shared memory."""
    kernel.syscall("unshare", NEW_MOUNTS | NEW_IPC | NEW_NETWORK)
    with open("/proc/self/ns/mnt", "rb") as own:
        kernel.syscall("setns", namespaces["mnt"], 0)
        files = kernel.syscall("open_tree", AT_FDCWD, b"/", _CLONE_TREE)
        kernel.syscall("setns", own.fileno(), 0)
    kernel.mount("none", "/", RECURSIVELY_PRIVATE)
    kernel.syscall("move_mount", files, b"", AT_FDCWD, b"/tmp", _FROM_DESCRIPTOR)
    os.close(files)
    kernel.syscall("setns", namespaces["uts"], 0)
    _make_root("/tmp")
    options = f"size=16m,mode=755,uid={USER_ID},gid={USER_ID}"
    kernel.mount("tmpfs", _PRIVATE, _NO_SUID_DEVICES_OR_EXEC, options)
    raise_loopback()
    kernel.prctl(kernel.PR_SET_KEEPCAPS, 1)
    os.setresgid(USER_ID, USER_ID, USER_ID)
    os.setresuid(USER_ID, USER_ID, USER_ID)
    kernel.keep_capabilities(1 << _SYS_ADMIN | 1 << _SYS_PTRACE)
    os.umask(0o022)


def _leave_view(read_only: list[str]) -> None:
    """Let go of the sandbox's files. Programs keep their paths, which a fork's /proc shows."""
    for root in read_only:
        with contextlib.suppress(OSError):  # it is no mount
            os.makedirs(_PRIVATE + root)
            source, target = os.fsencode(root), os.fsencode(_PRIVATE + root)
            kernel.syscall("move_mount", AT_FDCWD, source, AT_FDCWD, target, 0)
    _make_root(_PRIVATE)


def _build(order: dict[str, Any]) -> tuple[_Template | None, str]:
    """With the steps before the first that a template cannot take, and why it cannot."""
    steps, why, template = order["steps"], "", None
    signal.alarm(_IMPORT_SECONDS)
    while steps and not template:
        taken, problem = (template := _Template(order)).take(steps)
        if problem:
            steps, why, template = steps[:taken], problem, None
    signal.alarm(0)
    _leave_view(order["read_only"])
    return template, why


def serve(line: int) -> NoReturn:
    """In a fork of the launcher. A trial whose line closes unanswered starts cold."""
    template, why = None, ""
    with contextlib.suppress(BaseException):
        gc.freeze()  # the launcher's objects would close descriptors that are now others
        launcher = socket.socket(fileno=os.dup2(line, _CONTROL))
        kernel.close_from(_CONTROL + 1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        while fds := socket.recv_fds(launcher, 1, DESCRIPTORS)[1]:
            with socket.socket(fileno=fds[0]) as trial:
                order = marshal.loads(trial.recv(LONGEST_MESSAGE))
                if not (template or why):
                    _enter_view(dict(zip(NAMESPACES, fds[1:])))  # noqa: B905
                    template, why = _build(order)
                with contextlib.suppress(ConnectionError):
                    trial.send(marshal.dumps((template.looks if template else None, why)))
                    seccomp_filter, streams, _, _ = socket.recv_fds(trial, LONGEST_MESSAGE, 3)
                    fds += streams
                    if template and streams:
                        template.fork(order["cwd"], seccomp_filter, [*streams, *fds[:DESCRIPTORS]])
                        trial.send(b"!")
            for fd in fds[1:]:
                os.close(fd)
    os._exit(0)
