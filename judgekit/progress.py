"""Progress on stderr: bars in a terminal, and a line each minute in a log file."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

LOG_SECONDS = 60

# Takes the units just finished, and a remark such as the spend so far.
Advance = Callable[[int, str], None]


class AddBar(Protocol):
    def __call__(
        self, title: str, total: int | None, tokens: Callable[[], int] | None = None
    ) -> Advance:
        """Add a bar. None is an unknown total, and `tokens` counts the tokens processed so far."""


@dataclass
class _Bar:
    """What a log file is told of one bar."""

    title: str
    total: int | None
    tokens: Callable[[], int] | None
    done: int = 0
    remark: str = ""
    start: float = field(default_factory=time.monotonic)

    def advance(self, units: int, remark: str) -> None:
        if not (self.done or units):  # Its work begins now, perhaps after a wait for its turn.
            self.start = time.monotonic()
        self.done, self.remark = self.done + units, remark

    def line(self) -> str:
        seconds = max(time.monotonic() - self.start, 1)
        parts = [f"{self.done:,} of {self.total:,} done" if self.total else f"{self.done:,}"]
        parts.append(self.remark)
        if self.tokens and self.done:
            parts.append(f"{self.tokens() / seconds:,.1f} tokens/s" if self.tokens() else "")
        if self.total and self.done:
            parts.append(f"about {duration(seconds * (self.total / self.done - 1))} left")
        return f"{self.title}: {'; '.join(filter(None, parts))}"


@contextmanager
def progress_bars(describe: Callable[[], str] | None = None) -> Iterator[AddBar]:
    """Yields a function that adds a bar.

    A log file gets a line for each unfinished bar instead, or else what `describe` returns.
    """
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    is_live = console.is_terminal or console.is_jupyter
    drawn = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[remark]}", markup=False),
        console=console,
        disable=not is_live,
    )
    bars: list[_Bar] = []

    def add(title: str, total: int | None, tokens: Callable[[], int] | None = None) -> Advance:
        bar, task = _Bar(title, total, tokens), drawn.add_task(title, total=total, remark="")
        bars.append(bar)

        def advance(units: int, remark: str) -> None:
            bar.advance(units, remark)
            drawn.update(task, completed=bar.done, remark=remark)

        return advance

    def unfinished() -> str:
        return "\n".join(bar.line() for bar in bars if bar.total is None or bar.done < bar.total)

    with drawn if is_live else heartbeat(describe or unfinished):
        yield add


@contextmanager
def heartbeat(describe: Callable[[], str]) -> Iterator[None]:
    """Print what `describe` returns each minute, from a thread, however long one call may take."""
    has_ended = threading.Event()

    def beat() -> None:
        while not has_ended.wait(LOG_SECONDS):
            if text := describe():
                print(text, file=sys.stderr, flush=True)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def duration(seconds: float) -> str:
    """A length of time, in the unit that suits it.

    >>> [duration(seconds) for seconds in (0.2, 75, 1000, 9000)]
    ['1 second', '75 seconds', '17 minutes', '2.5 hours']
    """
    if seconds < 1.5:
        return "1 second"
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:,.1f} hours"
