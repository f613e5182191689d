"""Models' texts for the page. Each is stored once, and all of them within a limit."""

from typing import NamedTuple

from markupsafe import Markup, escape

from judgekit.markup import rendered, visible

# 5,000 outputs of 4,000 tokens are about 80 million characters.
MAX_CHARACTERS = 100_000_000
# MathML is several times as long as its LaTeX, so later texts stay as they were typed.
MAX_RENDERED = 8_000_000
_SHORTEST_SHARED = 200


class Text(NamedTuple):
    title: str
    html: Markup  # Empty if it stands earlier, in the example `home`.
    key: str
    home: str


class Texts:
    def __init__(self) -> None:
        self.characters, self.as_typed = 0, 0
        self._homes: dict[str, tuple[str, str]] = {}

    @property
    def is_full(self) -> bool:
        return self.characters > MAX_CHARACTERS

    def shown(self, title: str, text: str, example: str) -> Text:
        if text in self._homes:
            return Text(title, Markup(), *self._homes[text])
        key = ""
        if len(text) >= _SHORTEST_SHARED:
            key, _ = self._homes[text] = f"t{len(self._homes)}", example
        self.characters += len(text)
        if self.characters > MAX_RENDERED:
            self.as_typed += 1
            return Text(title, escape(visible(text)), key, example)
        return Text(title, Markup(rendered(text, markdown=True)), key, example)
