"""One form for the wordings of a question, so that the answer cache can match them exactly.

Similar vectors are no proof of the same meaning: they barely notice swapped names, a number or a
"not". So only rewrites that keep the meaning are applied, and every other word keeps its place.
"""

import unicodedata
from functools import cache

import regex

_TOKEN = regex.compile(r"\d+(?:[.,:]\d+)+|\B\.\w+|[\w\p{M}]+(?:'\w+)*|[^\w\s]")
_WORD_HYPHEN = regex.compile(r"(?<=\p{L}{2})-(?=\p{L}{2})")
_MUTE = frozenset('?.,;"“”¿？。，')
_NOT_PLURAL = frozenset(["does", "news", "means", "besides", "yours", "ours", "theirs", "hers"])

_SAME = {
    "are": "is",
    "am": "is",
    "were": "was",
    "does": "do",
    "has": "have",
    "whom": "who",
    "cannot": "can not",
    "can't": "can not",
    "won't": "will not",
    "&": "and",
    "okay": "ok",
    "favourite": "favorite",
    "film": "movie",
    "purchase": "buy",
    "begin": "start",
    "biggest": "largest",
    "anybody": "anyone",
    "somebody": "someone",
}

_ANYONE = r"(?:i|you|we|one|someone)"
_SMALL = r"(?:is|was|of|in|on|at|to|for|from|by|with|and|or|not|that|than|'s)"
_PHRASE = rf"(?:(?!{_SMALL} )\S+ )+"
# In order, on words that each end in a space. Tense and person are kept, except in "how to".
_REWRITES = (
    (r"(?<=^| )(what|who|where|when|how|why|it|that|there)'s ", r"\1 is "),
    (r"'(?:re|m) ", " is "),
    (r"'ve ", " have "),
    (r"'s ", " 's "),
    (r"^(?:please |hi |hey |hello )+|(?<= )(?:please |thank you |thank )+$", ""),
    (r"^(?:(?:can|could|would) you (?:please )?)?tell me (?=wh|how )", ""),
    (r"^(?:do you know|i (?:want|would like) to know) (?=wh|how )", ""),
    (rf"(?<=^| )(?:the|an|a(?! (?:{_SMALL}|few|little) )|some(?: of the)?) (?!$)", ""),
    (r"(?<!not )(?<= )(?:actually|really) ", ""),
    (r"^which (?:one )?", "what "),
    (rf"^how (?:can|could|do|should) {_ANYONE} ", "how to "),
    (rf"^what (?:is (?:best )?way to|(?:can|should) {_ANYONE} do to) ", "how to "),
    (r"^how to tell (?=if |whether )", "how to know "),
    (r"(?<= )earn (?=money )", "make "),
    (r"^(what|where|when) (?:can|do) i ", r"\1 can i "),
    (r"^(what|where|when|why|how|who) do (?!not )", r"\1 "),
    (r"^what is meaning of (.+)", r"what \1mean "),
    (rf"^((?:what|who|where|when) (?:is|was)) (\S+) of ({_PHRASE})$", r"\1 \3's \2 "),
)
_COMPARISON = regex.compile(rf"what is difference between ({_PHRASE})and ({_PHRASE})")
LONGEST = 1000  # characters; a longer question matches only itself


def normal_form(question: str) -> str:
    if len(question) > LONGEST:
        return question
    text = _WORD_HYPHEN.sub(" ", unicodedata.normalize("NFC", question).replace("’", "'"))
    tokens = [token for token in _TOKEN.findall(text) if token not in _MUTE]
    form = "".join(f"{_plain(token, is_first=not n)} " for n, token in enumerate(tokens))
    for pattern, replacement in _rewrites():
        form = pattern.sub(replacement, form)
    if compared := _COMPARISON.fullmatch(form):
        return "what is difference between " + "and ".join(sorted(compared.groups()))
    return form


@cache
def _rewrites() -> list[tuple[regex.Pattern[str], str]]:
    return [(regex.compile(pattern), replacement) for pattern, replacement in _REWRITES]


def _plain(token: str, is_first: bool) -> str:
    """Names keep their final "s", and "A", "US" or "MB" their capitals: neither is grammar."""
    word = token.casefold()
    if (token == "A" and not is_first) or (len(token) == 2 and token[1].isupper()):
        return token
    if word.endswith("n't") and word not in _SAME:
        return f"{_SAME.get(word[:-3], word[:-3])} not"
    is_plural = len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is", "'s"))
    if is_plural and token.islower() and word not in _NOT_PLURAL:
        word = word[:-3] + "y" if word.endswith("ies") and len(word) > 6 else word[:-1]
    return _SAME.get(word, word)
