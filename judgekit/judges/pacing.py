"""Keep all of one judge's threads within its rate limits."""

import threading
import time

from judgekit.config.judges import JudgeConfig


class CancelledError(Exception):
    """The run ended before this request was sent."""


class Pacer:
    """Requests are spread evenly, since providers enforce a minute's limit over shorter spans.

    A token bucket, such as pyrate-limiter's, admits no request that is larger than its burst, so it
    cannot spread prompts of any size evenly. Nor can a server's Retry-After hold it back.
    """

    def __init__(self, judge: JudgeConfig) -> None:
        self._judge = judge
        self._next = 0.0
        self._lock = threading.Lock()
        self.cancelled = threading.Event()

    def wait_turn(self, tokens: int) -> None:
        limits = ((1, self._judge.requests_per_minute), (tokens, self._judge.tokens_per_minute))
        gap = max((60 * used / limit for used, limit in limits if limit), default=0.0)
        while True:
            with self._lock:
                wait = self._next - time.monotonic()
                if wait <= 0:
                    self._next = time.monotonic() + gap
            self.sleep(wait)
            if wait <= 0:
                return

    def hold(self, seconds: float) -> None:
        """A server's Retry-After speaks to the whole judge, not to one request."""
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        if self.cancelled.wait(max(seconds, 0)):
            raise CancelledError
