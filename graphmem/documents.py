"""The form in which callers hand over something to remember."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Annotated, Any, TypeVar

import msgspec
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from graphmem import limits
from graphmem.errors import InvalidInput, TooLarge
from graphmem.rows import Chunking, Source
from graphmem.text.ids import make_id

DEFAULT_SPACE = "default"

M = TypeVar("M", bound=BaseModel)


def _with_zone(moment: datetime) -> datetime:
    """A time keeps its offset, since that says which day it was for whoever wrote it."""
    offset = moment.utcoffset() or timedelta()
    moment = moment.replace(tzinfo=timezone(offset))
    try:
        in_utc = moment.astimezone(UTC)
    except OverflowError as error:
        raise ValueError("the date is out of range") from error
    return in_utc if offset.seconds % 60 or not offset else moment  # ISO offsets have no seconds


def _end_of_day(value: Any) -> Any:
    is_day = type(value) is date or (isinstance(value, str) and len(value) == 10 and "-" in value)
    return f"{value}T23:59:59.999999" if is_day else value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [v for v in level if isinstance(v, dict | list)]:
        depth += 1
        if depth > limits.JSON_DEPTH:
            break
        level = [item for v in level for item in (v.values() if isinstance(v, dict) else v)]
    return depth


def plain_json(value: Any, most_bytes: int = limits.METADATA_BYTES) -> Any:
    """The value as it will read back from a store, if it is JSON within the limits."""
    if _depth(value) > limits.JSON_DEPTH:
        raise ValueError(f"JSON may nest at most {limits.JSON_DEPTH} deep")
    try:
        encoded = msgspec.json.encode(value)
        if len(encoded) > most_bytes:
            raise ValueError(f"JSON may take at most {most_bytes:,} bytes here")
        plain = msgspec.json.decode(encoded)
        msgspec.msgpack.encode(plain)
        return plain
    except OverflowError as error:
        raise ValueError("integers may have at most 64 bits") from error
    except (TypeError, msgspec.DecodeError) as error:
        raise ValueError(f"not JSON: {error}") from error


# A length limit also makes pydantic refuse lone surrogates, which no store can hold.
Label = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
Text = Annotated[str, Field(max_length=limits.SOURCE_CHARACTERS)]
Moment = Annotated[datetime, AfterValidator(_with_zone)]
LastMoment = Annotated[Moment, BeforeValidator(_end_of_day)]  # a bare date includes all its day
Metadata = Annotated[dict[str, Any], AfterValidator(plain_json)]


_LABEL = TypeAdapter[str](Label)


class Request(BaseModel):
    """Base of everything callers send: a misspelt field is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


def describe(errors: Any) -> str:
    """Pydantic's errors as one sentence. The offending values are left out."""
    causes = [
        f"{'.'.join(map(str, e['loc'])) or 'input'}: {e['msg'].removeprefix('Value error, ')}"
        for e in errors[:3]
    ]
    return "; ".join(causes) + "."


def parse(model: type[M], value: Any) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InvalidInput(describe(error.errors())) from None


def with_options(model: type[M], field: str, given: str | M, options: Mapping[str, Any]) -> M:
    """A request from the text of its main field, or from a whole one. `options` override that."""
    if not isinstance(given, model):
        return parse(model, {field: given, **options})
    if not options:
        return given
    return parse(type(given), given.model_dump(exclude_unset=True) | dict(options))


def label(text: str, what: str = "A name or an id") -> str:
    try:
        return _LABEL.validate_python(text)
    except ValidationError:
        most = f"{limits.NAME_CHARACTERS:,}"
        raise InvalidInput(f"{what} must be text of 1 to {most} characters.") from None


def paging(offset: int, limit: int) -> slice:
    if offset < 0 or limit < 1:
        raise InvalidInput("The offset must be 0 or more, and the limit 1 or more.")
    return slice(offset, offset + limit)


class Document(Request):
    """A text to remember. With a `conversation` and a `speaker` or `role`, it is a message."""

    text: Text
    id: Label | None = Field(None, description="Sending an id again replaces that source.")
    title: str | None = Field(None, max_length=limits.TITLE_CHARACTERS)
    timestamp: Moment | None = Field(None, description="When it happened; UTC if it has no zone.")
    metadata: Metadata | None = None
    conversation: Label | None = None
    speaker: Label | None = None
    role: Label | None = None
    chunking: Chunking = "structure"

    def to_source(self) -> Source:
        if not self.text.strip():
            raise InvalidInput("text: there is none.")
        is_message = bool(self.conversation and (self.speaker or self.role))
        instant = self.timestamp and self.timestamp.astimezone(UTC)
        content = (self.title, self.text, instant, self.conversation, self.speaker)
        metadata = self.metadata or {}
        labels = len(self.title or "") + len(str(metadata))  # each chunk carries a copy
        if labels * len(self.text) > limits.LABELS_TIMES_TEXT:
            most = limits.LABELS_TIMES_TEXT // len(self.text)
            raise TooLarge(f"With so long a text, title and metadata may have {most:,} characters.")
        if self.conversation and not is_message:
            metadata = {"conversation": self.conversation, **metadata}
        return Source(
            id=self.id or make_id(*map(str, content), self.role or "", str(metadata)),
            kind="message" if is_message else "document",
            text=self.text,
            title=self.title or "",
            timestamp=self.timestamp,
            metadata=metadata,
            conversation=(self.conversation or "") if is_message else "",
            speaker=self.speaker or "",
            role=self.role or "",
            chunking=self.chunking,
        )
