"""Run Label Studio with its call-outs off. This is a script for the server's own environment."""

import os
import socket
import socketserver
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module, util
from pathlib import Path
from typing import Any, NoReturn


def refuse_call_outs() -> None:
    """Its probe for Redis, its fetch of tips, and annotators' webhooks have no switch."""

    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise ConnectionRefusedError("judgekit keeps this server from calling out")

    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, refuse)
    for name in ("getaddrinfo", "gethostbyname"):
        setattr(socket, name, refuse)


def end_with_parent() -> None:
    """Standard input closes however judgekit ends, so no server is ever left behind."""
    if sys.platform == "win32":
        _watch_input_on_windows()
    else:
        while os.read(0, 1):
            pass
    os._exit(0)


def _watch_input_on_windows() -> None:
    """There, a read that waits blocks the loading of numpy, so this only peeks at the pipe."""
    handle = import_module("msvcrt").get_osfhandle(0)
    with suppress(BrokenPipeError):
        while True:
            import_module("_winapi").PeekNamedPipe(handle)
            time.sleep(0.2)


def lend_judgekit() -> None:
    """Make this package importable, and none of those that are installed beside it."""
    spec: Any = util.spec_from_file_location("judgekit", Path(__file__).parents[2] / "__init__.py")
    sys.modules["judgekit"] = module = util.module_from_spec(spec)
    spec.loader.exec_module(module)


def main() -> None:
    threading.Thread(target=end_with_parent, daemon=True).start()
    refuse_call_outs()
    lend_judgekit()
    # Django writes an answer in pieces, and on a connection that is kept open each waited 40 ms.
    socketserver.StreamRequestHandler.disable_nagle_algorithm = True
    server: Any = import_module("label_studio.server")
    server._get_free_port = lambda port, debug: port  # It would move to another in silence.
    server.main()


if __name__ == "__main__":
    main()
