"""A code in another process, so that its pins, crashes and hangs stay its own."""

import os
import subprocess
import sys
import threading
import weakref
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Self

from lensval.protocol import CodeError, Crash, worker

LOAD_SECONDS = 300.0
# Dozens of checks call each method. So once a code has hung, it gets this share of the timeout,
# and a method that has hung this often for one kind of profile is not called again.
PATIENCE_AFTER_HANG = 0.25
MOST_HANGS = 3


class Process:
    """One running worker."""

    def __init__(self, python: str, environment: dict[str, str]) -> None:
        self.connection, theirs = Pipe()
        self.log = TemporaryFile()  # noqa: SIM115 (closed by stop)
        self.dropped: list[int] = []
        self.hung = False
        with theirs:
            self.child = subprocess.Popen(
                [python, worker.__file__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                env=environment,
            )

    def request(self, handle: int, method: str, args: Any, kwargs: Any, seconds: float) -> Any:
        dropped = [self.dropped.pop() for _ in range(len(self.dropped))]
        try:
            self.connection.send((handle, method, worker.pack(args), worker.pack(kwargs), dropped))
            if self.connection.poll(seconds):
                return self.connection.recv()
        except EOFError, OSError:
            self.stop(grace=1)
            raise Crash(f"the process died in {method}: {self.obituary}") from None
        self.hung = True
        self.stop()
        raise Crash(f"{method} gave no answer within {seconds:g} s")

    def stop(self, grace: float = 0) -> None:
        if self.connection.closed:
            return
        self.connection.close()
        try:
            self.child.wait(grace)
        except subprocess.TimeoutExpired:
            self.child.kill()
        with self.log:
            self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - 400))
            last_words = self.log.read().decode(errors="replace").strip()
        self.obituary = f"exit status {self.child.wait()}. {last_words}".strip()


class Proxy:
    """An object that lives in a worker. `topic` is the kind of profile, where it is one."""

    def __init__(self, remote: Remote, process: Process, handle: int, topic: str) -> None:
        self._remote, self._process, self._handle, self._topic = remote, process, handle, topic

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, method)

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        remote, process = self._remote, self._process
        topic = args[0] if method == "profile" else self._topic
        if remote.hangs.count((topic, method)) >= MOST_HANGS:
            raise Crash(f"{method} has hung {MOST_HANGS} times, and was not called again")
        seconds = remote.timeout * (PATIENCE_AFTER_HANG if remote.hangs else 1)
        seconds = LOAD_SECONDS if method == "load" else seconds
        try:
            status, value = process.request(self._handle, method, args, kwargs, seconds)
            if status == "raised":
                raise CodeError(value)
        except CodeError as error:
            error.code = remote
            raise
        finally:
            if process.hung:
                remote.hangs.append((topic, method))
        match status:
            case "absent":
                raise NotImplementedError(value)
            case "handle":
                proxy = Proxy(remote, process, value, topic)
                weakref.finalize(proxy, process.dropped.append, value)
                return proxy
        return worker.unpack(value)


class Remote:
    """A `Code` that forwards each call to `target`, "module:Class", run by `python`.

    Each thread has a process of its own, which starts afresh after a crash. `source` is Python
    that makes this code again, for counterexamples.
    """

    def __init__(
        self,
        target: str,
        *,
        python: str,
        paths: list[Path],
        environment: dict[str, str],
        timeout: float,
        source: str,
    ) -> None:
        self.timeout, self.source = timeout, source
        self.hangs: list[tuple[str, str]] = []
        own_paths = sys.path if python == sys.executable else []
        self._load_arguments = target, [str(path) for path in [*paths, *own_paths]]
        self._start = partial(Process, python, environment)
        self._codes: dict[int, Proxy] = {}
        self._processes: list[Process] = []
        try:
            self.name, self.version = Proxy(self, self._code()._process, 0, "").describe()
        except BaseException:
            self.close()
            raise

    def _code(self) -> Proxy:
        thread = threading.get_ident()
        if thread not in self._codes or self._codes[thread]._process.connection.closed:
            self._processes.append(process := self._start())
            self._codes[thread] = Proxy(self, process, 0, "").load(*self._load_arguments)
        return self._codes[thread]

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)
        return getattr(self._code(), method)

    def profile(self, kind: str, **parameters: Any) -> Any:
        return self._code().profile(kind, **parameters)

    def close(self) -> None:
        for process in self._processes:
            process.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
