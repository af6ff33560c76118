"""An offline estimate of how many tokens a chat model makes of a text.

Real tokenizers differ by model and download their vocabularies. This one reduces each byte to its
class and prices a few patterns of classes, with weights fitted to cl100k and then raised a little.
"""

import re
from itertools import product

# Space, lower case, upper case, digit, punctuation; the first byte of an accented Latin letter, of
# another two-byte letter, and of a longer character; and any later byte of these.
_CLASSES = " aA0.L234_"

# In hundredths of a token, and at most 255 for one byte.
_PRICES = {
    " a": 86,
    ".a": 90,
    "0a": 40,
    "a0": 150,
    "a": 3,
    "A": 32,
    "Aa": 84,
    ".A": 40,
    "0": 17,
    " 0": 160,
    ".0": 170,
    ".": 30,
    ". ": 110,
    "L": 200,
    "2": 85,
    "3": 146,
    "4": 150,
    "4_": 150,
}
_RUN_PRICES = {"aaaaaaaaaaaa": 150, "Aaaaaa": 50, "000": 45}
_CHARACTER_PRICE = 1
_NEWLINE_PRICE = 100 - _CHARACTER_PRICE
_LAST_WORD = re.compile(r"\s\S{0,40}\Z")  # a longer run, as in Chinese, is cut anywhere


def _class_of(byte: int) -> str:
    if byte >= 0x80:
        return next(name for limit, name in _NON_ASCII if byte < limit)
    character = chr(byte)
    if character.isalpha():
        return "a" if character.islower() else "A"
    return "0" if character.isdigit() else " " if character.isspace() else "."


_NON_ASCII = ((0xC0, "_"), (0xCD, "L"), (0xE0, "2"), (0xF0, "3"), (0x100, "4"))
_CLASS_NUMBERS = bytes(_CLASSES.index(_class_of(byte)) for byte in range(256))
_RUNS = [(bytes(map(_CLASSES.index, run)), price) for run, price in _RUN_PRICES.items()]
# At 0x12 is the price of class 2 after class 1.
_PAIR_PRICES = bytes(
    _PRICES.get(second, 0) + _PRICES.get(first + second, 0)
    for first, second in product(_CLASSES.ljust(16), repeat=2)
)


def count_tokens(text: str) -> int:
    """Slightly over rather than under. A newline between two texts adds at most one."""
    classes = f" {text} ".encode(errors="replace").translate(_CLASS_NUMBERS)
    # One shift puts each class beside the one before it: 01 02 03 becomes 01 12 23.
    as_number = int.from_bytes(classes)
    pairs = (as_number | as_number >> 4).to_bytes(len(classes))
    price = sum(pairs.translate(_PAIR_PRICES))
    price += len(text) * _CHARACTER_PRICE + text.count("\n") * _NEWLINE_PRICE
    for run, run_price in _RUNS:
        price += classes.count(run) * run_price
    return -(-price // 100)


def clip(text: str, tokens: int) -> str:
    """The longest prefix of `text` that fits in `tokens`, cut at the end of a word."""
    end = _fitting_length(text, tokens)
    if end == len(text):
        return text
    if split := _LAST_WORD.search(text, max(0, end - 41), end + 1):
        end = split.start()
    return text[:end].rstrip()


def _fitting_length(text: str, tokens: int) -> int:
    """Doubles and then halves a step, so that the cost follows the prefix and not the text."""
    fits, step = 0, max(tokens, 1) * 4
    while count_tokens(text[: fits + step]) <= tokens:
        if fits + step >= len(text):
            return len(text)
        fits, step = fits + step, step * 2
    too_long = min(fits + step, len(text))
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        if count_tokens(text[:middle]) <= tokens:
            fits = middle
        else:
            too_long = middle
    return fits
