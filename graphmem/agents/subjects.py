"""What a search by subject returns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Reason = Literal["matches", "refers", "derived"]


@dataclass
class SubjectMatch:
    id: str
    kind: str
    text: str  # its opening
    timestamp: datetime
    conversation: str
    why: Reason  # it names the subject, only refers to it, or was made from one that does
    role: str = ""  # of a message
