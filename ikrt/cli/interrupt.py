"""Making Ctrl-C prompt, even during one long call into LAPACK or the scanner."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 0.5


@contextmanager
def exit_if_stuck(farewell: Callable[[], int]) -> Iterator[None]:
    """If Ctrl-C doesn't end this block soon, end the process with the status from `farewell`.

    Python raises KeyboardInterrupt only between calls, but writes the signal to a socket at once.
    Outputs are only ever renamed into place, so none is left half written.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    ended = threading.Event()

    def watch() -> None:
        with reader:
            while signals := reader.recv(64):
                if signal.SIGINT in signals and not ended.wait(_GRACE_SECONDS):
                    os._exit(farewell())

    with writer:
        writer.setblocking(False)
        earlier = signal.set_wakeup_fd(writer.fileno())
        try:
            threading.Thread(target=watch, daemon=True).start()
            yield
        finally:
            ended.set()
            signal.set_wakeup_fd(earlier)
