"""What each signal is worth, in log-odds. One set serves every corpus."""

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Signals = dict[str, Scores]

WEIGHTS = {
    # What a chunk adds to the part of the question that its chain covers
    "terms": 8.0,
    "phrases": 4.5,
    "titles": 3.0,
    "subjects": 4.5,
    "meaning": 6.5,
    "new meaning": 4.5,
    "repeats": -1.5,
    # How a name in the chunk before leads to it
    "hop": -15.0,
    "same name": 2.0,
    "about": 4.0,
    "in title": 3.0,
    "one of few": 10.0,
    "early": 3.0,
    "introduced": 1.5,
    "stated here": 3.0,
    "stated there": 2.0,
    "deep": -3.0,
    # When it was written and, for a message, by whom and amid what
    "date": 5.5,
    "speaker": 4.0,
    "said before": 2.0,
    "said nearby": 3.0,
    "said elsewhere": 1.5,
    "answers": 0.25,
    "taken up": 4.0,
    "asks": -1.0,
    "length": 1.0,
    "names": 1.0,
    "dated": 1.0,
}


def weigh(signals: Signals) -> Scores:
    return np.asarray(sum(WEIGHTS[name] * values for name, values in signals.items()), np.float64)
