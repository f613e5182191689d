"""The server's launcher, for the servers that many tests share.

Passwords are hashed cheaply, the database does not wait for the disk, and a test can put the clock
forward by writing a number of seconds to the file `seconds-ahead` in the server's folder.
"""

import gc
import runpy
import time
from pathlib import Path

if __name__ == "__main__":
    from django.conf import global_settings
    from django.db.backends.signals import connection_created

    def without_waiting(connection, **more):
        connection.cursor().execute("PRAGMA synchronous = OFF")

    connection_created.connect(without_waiting)
    global_settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    gc.set_threshold(100_000)
    ahead, monotonic = Path("seconds-ahead").absolute(), time.monotonic
    ahead.write_text("0")
    time.monotonic = lambda: monotonic() + float(ahead.read_text())
    launcher = Path(__file__).parents[2] / "judgekit/labeling/server/launcher.py"
    runpy.run_path(str(launcher), run_name="__main__")
