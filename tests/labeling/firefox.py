"""Drives the system's Firefox by its own protocol, Marionette. Playwright needs a patched build."""

import json
import socket
import subprocess
from contextlib import contextmanager

from tests.helpers import program
from tests.labeling.helpers import PATIENCE_SECONDS, wait_for

# WebDriver's codes for the keys that type no character.
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Control": "\ue009", "Escape": "\ue00c", "Space": " "}


@contextmanager
def firefox(profile):
    path = program("firefox-esr", "firefox")
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    line = [path, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen([*line, "--window-size", "1366,768"]) as process:
        try:
            port = profile / "MarionetteActivePort"
            wait_for(lambda: port.exists() and port.read_text().strip(), "Firefox to start")
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address, PATIENCE_SECONDS) as connection:
                yield Page(connection)
        finally:
            process.kill()


class Page:
    def __init__(self, connection):
        self.connection, self.answers = connection, connection.makefile("rb")
        self._read()  # Firefox greets first.
        self.do("NewSession")

    def _read(self):
        """A message is its length, a colon, and JSON."""
        length = b""
        while (digit := self.answers.read(1)).isdigit():
            length += digit
        return json.loads(self.answers.read(int(length)))

    def _ask(self, command, parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self.connection.sendall(b"%d:%b" % (len(message), message))
        _, _, error, answer = self._read()
        return error, answer

    def do(self, command, **parameters):
        error, answer = self._ask(command, parameters)
        assert error is None, error
        return answer

    def open(self, url):
        self.do("Navigate", url=url)

    def type(self, *texts):
        """Each is text to type, the name of a key, or names joined by +."""
        actions = []
        for text in texts:
            names = text.split("+")
            chords = [[KEYS[name] for name in names]] if names[0] in KEYS else text
            for chord in chords:
                actions += [{"type": "keyDown", "value": key} for key in chord]
                actions += [{"type": "keyUp", "value": key} for key in reversed(chord)]
        self.do("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def wait_until(self, script):
        """A script that fails, as one does while the page changes, is tried again."""

        def is_true():
            error, answer = self._ask("ExecuteScript", {"script": script, "args": []})
            return error is None and answer["value"]

        wait_for(is_true, script)

    def wait_for_text(self, selector, text):
        self.wait_until(
            f"return document.querySelector({selector!r}).textContent.includes({text!r})"
        )
