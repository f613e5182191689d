"""Tokenize so that nobody's text can become a control token."""

from typing import Any, NamedTuple


class Tokens(NamedTuple):
    ids: list[int]
    ends: list[int]  # Where each token ends in the text.


class PlainTokenizer:
    """Spells out `<|im_end|>`, `</think>`, `[SEP]` and the like, where users wrote them.

    transformers' `split_special_tokens` is not enough. It leaves added tokens that are not marked
    special, such as Qwen's `</think>`, and those in a unigram vocabulary, such as DeBERTa's.
    """

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder
        self.controls = {n: one.content for n, one in added.items() if len(one.content.strip()) > 1}

    def __call__(self, text: str, users_part: range | None = None) -> Tokens:
        """All of the text is the user's, unless `users_part` says which characters are."""
        text = text.encode(errors="replace").decode()  # A lone surrogate would raise.
        encoded = self._encode(text)
        tokens = Tokens([], [])
        for number, (start, end) in zip(encoded.input_ids, encoded.offset_mapping, strict=True):
            ids, name = [number], self.controls.get(number, "")
            is_users = users_part is None or (start < users_part.stop and end > users_part.start)
            is_unknown = number == self.tokenizer.unk_token_id and name not in text[start:end]
            if name and is_users and not is_unknown:
                ids = [piece for letter in name for piece in self._encode(letter).input_ids]
            tokens.ids.extend(ids)
            tokens.ends.extend([end] * len(ids))
        return tokens

    def _encode(self, text: str) -> Any:
        return self.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
