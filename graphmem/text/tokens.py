"""An offline estimate of how many tokens a chat model makes of a text.

Real tokenizers differ by model and download their vocabularies. This one reduces each byte to its
class and prices a few patterns of classes, with weights fitted to cl100k and then raised a little.
"""

import operator
import re

# In hundredths of a token. Classes: lower case "a", upper case "A", digit "0", punctuation ".",
# and the first byte of an accented Latin letter "L", of another two-byte letter "2", and so on.
_PRICES = {
    b" a": 86,
    b".a": 90,
    b"0a": 40,
    b"a0": 150,
    b"a": 3,
    b"aaaaaaaaaaaa": 150,
    b"A": 32,
    b"Aa": 84,
    b"Aaaaaa": 50,
    b".A": 40,
    b"0": 17,
    b" 0": 160,
    b".0": 170,
    b"000": 45,
    b".": 30,
    b". ": 110,
    b"L": 200,
    b"2": 85,
    b"3": 146,
    b"4": 300,
}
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
_CLASSES = "".join(map(_class_of, range(256))).encode()


def count_tokens(text: str) -> int:
    """Slightly over rather than under. A newline between two texts adds at most one."""
    classes = f" {text} ".encode(errors="replace").translate(_CLASSES)
    price: int = sum(map(operator.mul, map(classes.count, _PRICES), _PRICES.values()))
    price += len(text) * _CHARACTER_PRICE + text.count("\n") * _NEWLINE_PRICE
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
