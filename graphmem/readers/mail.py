"""Email: one source to a message, without the history that it quotes, and its attachments."""

import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import EmailMessage, MIMEPart
from typing import Any, BinaryIO

import quotequail

from graphmem import limits
from graphmem.errors import InvalidInput, TooLarge
from graphmem.readers.decoding import decode_bytes
from graphmem.readers.items import Attachment, Content, Flaw, Item, Layout, check_size, join_blocks
from graphmem.readers.markup import one_line
from graphmem.text.ids import as_id, hashed

_PEOPLE = ("From", "To", "Cc")
_HEADER_CHARACTERS = 2000  # a list of a thousand recipients would drown the message
_REPLY = re.compile(r"(?:re|aw|sv|antw|odp|rif|res|回复|答复) ?[:：]", re.IGNORECASE)
_FORWARD = re.compile(r"(?:fwd?|wg|tr|rv|enc|doorst|转发) ?[:：]", re.IGNORECASE)
_MESSAGE_ID = re.compile(r"<([^<>\s]+)>")
_SEPARATOR = re.compile(rb"From \S+ .*\d:\d\d.*\s*|From -?\s*")
_ESCAPED_FROM = re.compile(rb">+From ")
_EMAILS = ("message/rfc822", "message/global", "message/news")
_TEXTS = ("text/plain", "text/html")
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature")


class _Policy(policy.EmailPolicy):
    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        """The standard library takes "base64 " for an unknown encoding, and leaves it undone."""
        name, value = super().header_source_parse(sourcelines)
        return name, value.rstrip()


def read_eml(stream: BinaryIO, layout: Layout) -> Iterator[Item]:
    yield from _message_items(_parse(stream.read()), name="")


def read_mbox(stream: BinaryIO, layout: Layout) -> Iterator[Item]:
    seen = set()
    for number, data in enumerate(_split(stream), 1):
        try:
            message = _parse(data)
            # Unlike its position, a message's own id survives the deletion of those before it.
            name = as_id(hashed(_header(message, "Message-ID") or ascii(data.strip())))
            items = [] if name in seen else list(_message_items(message, name))
            seen.add(name)
        except Exception as error:  # a malformed header can make the parser raise anything at all
            cause = error if isinstance(error, InvalidInput) else "It is not readable as email."
            items = [Flaw(f"message {number}", str(cause))]
        yield from items


def _split(stream: BinaryIO) -> Iterator[bytes]:
    """The standard library's mailbox needs a path, which an upload does not have."""
    message = bytearray()
    while line := stream.readline(limits.MEGABYTE):
        if _SEPARATOR.fullmatch(line):
            if message.strip():
                yield bytes(message)
            message.clear()
        elif len(message) <= limits.MESSAGE_BYTES:  # one byte more is enough to refuse it
            message += line[1:] if _ESCAPED_FROM.match(line) else line
    if message.strip():
        yield bytes(message)


def _parse(data: bytes) -> EmailMessage:
    check_size(len(data), limits.MESSAGE_BYTES)
    if data.count(b"\n") > limits.MESSAGE_BYTES // 32:  # the parser keeps an object for each line
        raise TooLarge(f"It has more than {limits.MESSAGE_BYTES // 32:,} lines.")
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=_Policy())
    assert isinstance(message, EmailMessage)
    if not any(name in message for name in (*_PEOPLE, "Subject", "Date")):
        raise InvalidInput("It has none of an email's headers.")
    return message


def _message_items(message: EmailMessage, name: str) -> Iterator[Item]:
    people = {header: _header(message, header) for header in _PEOPLE}
    subject = _header(message, "Subject")
    sent = getattr(message["Date"], "datetime", None)
    fields: dict[str, Any] = {header.lower(): value for header, value in people.items()}
    fields |= {"sender": _sender(message), "subject": subject, "thread": _thread(message)}
    fields = {key: value for key, value in fields.items() if value}
    fields |= {"date": sent.isoformat()} if sent else {}

    body = message.get_body(("plain", "html"))
    if body is not None and not _part_text(body).strip():
        body = message.get_body(("html",)) or body
    text = _part_text(body) if body is not None else ""
    attachments, inline_texts = [], list[str]()
    for part in _leaves(message):
        if part is body or part.get_content_type() in _SIGNATURES:
            continue
        if part.get_content_type() in _EMAILS:
            inner = part.get_payload()[0]  # type: ignore[index]
            attachments.append((f"{_file_name(part) or 'message'}.eml", bytes(inner)))  # type: ignore[arg-type]
        elif part.get_content_maintype() == "message":  # such as a report on a failed delivery
            inline_texts += (decode_bytes(bytes(each)) for each in part.get_payload())  # type: ignore[arg-type]
        elif file_name := _file_name(part):
            if part.is_attachment() or not part["Content-ID"]:  # else a logo, shown in the body
                attachments.append((file_name, _payload(part)))
        elif part.get_content_type() in _TEXTS:  # text that goes on after an attachment
            inline_texts.append(_part_text(part))

    is_reply = bool(message["In-Reply-To"] or _REPLY.match(subject))
    text = join_blocks([text, *inline_texts])
    headers = people | {"Subject": subject, "Attachments": ", ".join(n for n, _ in attachments)}
    opening = "; ".join(f"{header}: {value}" for header, value in headers.items() if value)
    own = text if _FORWARD.match(subject) else _without_history(text, is_reply)
    yield Content(join_blocks([opening, own.strip()]), subject, fields=fields, name=name)
    for file_name, data in attachments:
        yield Attachment(name, re.sub(r"(?i)(\.eml){2}$", ".eml", file_name), data, fields)


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    """The parts that hold something. An attached message is one, and alternatives count once."""
    if part.get_content_maintype() != "multipart":
        yield part
    else:
        is_choice = part.get_content_subtype() == "alternative"
        for child in part.iter_parts():
            yield from (leaf for leaf in _leaves(child) if leaf.get_filename() or not is_choice)


def _header(message: EmailMessage, name: str) -> str:
    """Some programs put raw bytes in a header, which arrive as lone surrogates."""
    text = ", ".join(map(str, message.get_all(name, [])))[:_HEADER_CHARACTERS]
    return one_line(text.encode("utf-8", "surrogateescape").decode("utf-8", "replace"))


def _sender(message: EmailMessage) -> str:
    addresses = getattr(message["From"], "addresses", ())
    return str(addresses[0].addr_spec).lower() if addresses else ""


def _thread(message: EmailMessage) -> str:
    """The id of the message that began it."""
    chain = " ".join(_header(message, h) for h in ("References", "In-Reply-To", "Message-ID"))
    first = _MESSAGE_ID.search(chain)
    return first[1] if first else ""


def _file_name(part: MIMEPart) -> str:
    return one_line(re.split(r"[/\\]", part.get_filename() or "")[-1])[-200:]


def _payload(part: MIMEPart) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _part_text(part: MIMEPart) -> str:
    text = decode_bytes(_payload(part), part.get_content_charset())
    if part.get_content_subtype() == "html":
        from graphmem.readers.html import page_content

        return page_content(text).text
    if str(part.get_param("format", "")).lower() == "flowed":  # a space ends a wrapped line
        joint = "" if str(part.get_param("delsp", "")).lower() == "yes" else " "
        return re.sub(r"(?m)(?<!^--) \n(?![>\n])", joint, text)
    return text


def _without_history(text: str, is_reply: bool) -> str:
    """What the sender wrote, whether above the quoted message, below it or between its lines."""
    pieces = quotequail.quote(text, limit=len(text) + 1, quote_intro_line=True)
    own, history = pieces[0][1], pieces[1][1] if len(pieces) > 1 else ""
    if not is_reply and (quotequail.unwrap(text) or {}).get("type") != "reply":
        return text  # what it quotes or forwards is news to this mailbox
    # Outlook marks no lines: all below the old message's header is history.
    if (unwrapped := quotequail.unwrap(own) or {}).get("type") == "forward":
        return str(unwrapped.get("text_top", ""))
    introduction, marker, quoted = history.partition("\n>")
    if marker and introduction.strip().count("\n") < 2:
        own += f"\n>{quoted}"
    lines = (line for line in own.split("\n") if not line.startswith(">"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
