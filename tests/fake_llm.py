"""An OpenAI-compatible server on loopback, whose replies are a function of the request.

with FakeLLM() as fake:
    fake.on("Summarise", {"title": "Tea", "summary": "About tea."})
    fake.on("Mira", lambda request: text_of(request).upper())
    fake.on("boom", HttpError(500))
    settings = Settings(llm_model="fake", openai_base_url=fake.url)
"""

import json
import re
import select
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from graphmem.rows import Extraction, RawFact
from graphmem.text.tokens import count_tokens

EXTRACTION = "Extract a knowledge graph"  # the marker of the extraction prompt
TURNS = "These passages are chat turns"  # of its form for a chat, which also gives the profile
MERGING = "surely mean the very same"  # and of the question whether two names are one thing
COMPARING = "stops holding"  # and of the question which facts replace others
DIMENSIONS = 64


@dataclass
class Completion:
    """A reply with any field set as a server might. `usage` replaces the true counts."""

    text: str | None = ""
    finish_reason: str | None = "stop"
    refusal: str | None = None
    usage: dict | None = None
    tool_calls: list = field(default_factory=list)
    reasoning: str = ""  # thoughts, sent in a field of their own


@dataclass
class HttpError:
    status: int
    message: str = "It went wrong."
    code: str | None = None
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})


@dataclass
class Raw:
    """A response body, sent as it is."""

    body: str
    content_type: str = "application/json"
    status: int = 200


@dataclass
class SlowStream:
    """Waits `delay` seconds before each word after the first `at_once`; notes a disconnect."""

    text: str = "word " * 1000
    delay: float = 0.05
    at_once: int = 1  # with 0, even the headers wait
    started: threading.Event = field(default_factory=threading.Event)
    disconnected: threading.Event = field(default_factory=threading.Event)


def truncated(text='{"passages": [{"id": 1, "entit'):
    return Completion(text, "length")


def tool_calls(*calls):
    """Each call is (name, arguments); arguments that are a str are sent as they are."""
    made = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            },
        }
        for number, (name, arguments) in enumerate(calls)
    ]
    return Completion(None, "tool_calls", tool_calls=made)


def in_turn(*replies):
    """Gives each reply once, and then the last for ever."""
    waiting = list(replies)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def text_of(request):
    return "\n".join(str(message.get("content") or "") for message in request.get("messages", []))


class FakeLLM:
    def __init__(self):
        self.requests = []  # parsed bodies, of chat and embedding calls alike
        self.headers = []  # of the same requests
        self.paths = []  # likewise, with their query strings
        self.embeddings = embeddings  # request -> reply; replace it to misbehave
        self._replies = []
        self._extract = plausible_extraction
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.stopped = True
        self._server.shutdown()
        self._server.server_close()

    def on(self, marker, reply):
        """The latest marker found in the messages wins. A function may return None to pass."""
        self._replies.append((marker, reply))

    def extract_with(self, extract):
        """`extract(text) -> Extraction | None` is given each chunk's text; None leaves it out."""
        self._extract = lambda text, speaker: extract(text)

    def asked(self, marker):
        """The chat requests whose messages contain `marker`."""
        return [each for each in self.requests if "messages" in each and marker in text_of(each)]

    def answer(self, request):
        text = text_of(request)
        for marker, reply in reversed(self._replies):
            if marker in text:
                while callable(reply):
                    reply = reply(request)
                if reply is not None:
                    return reply
        return self.default(request)

    def default(self, request):
        if text_of(request).startswith(EXTRACTION):
            found = [(n, self._extract(text, who)) for n, who, text in passages_of(request)]
            return {"passages": [_on_the_wire(n, each) for n, each in found if each is not None]}
        if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
            return _minimal(schema, schema.get("$defs", {}))
        return "OK [1]"


_PASSAGE = re.compile(r"^<(\d+)>([^\n]*)\n(.*?)(?=\n<\d+>|\Z)", re.DOTALL | re.MULTILINE)
_NAME = r"[A-Z][\w'’-]*(?: [A-Z][\w'’-]*)*"
_FACT = re.compile(rf"({_NAME}) ((?:[a-z]+ ){{1,4}})(?=({_NAME}))")
_NOT_NAMES = {"A", "An", "And", "But", "He", "I", "In", "It", "She", "The", "They", "This", "We"}
_SLOTS = {"live": "residence", "moved": "residence", "work": "employer", "joined": "employer"}


def passages_of(request):
    """The (number, speaker, text) of each passage in an extraction request."""
    found, header, is_chat = [], "", TURNS in text_of(request)
    for number, own, text in _PASSAGE.findall(request["messages"][-1]["content"]):
        header = own or (header if is_chat else "")
        found.append((int(number), "".join(re.findall(r" ([^|]*) says:$", header)), text))
    return found


def pairs_of(request):
    """What a question about merges shows of the two names of each pair, by its number."""
    found = re.findall(r"^(\d+)\. (.*)\n +(.*)", request["messages"][-1]["content"], re.MULTILINE)
    first = {}  # by name, the line that has its excerpts

    def whole(line):
        name, _, rest = line.partition(": ")
        return first[name] if rest.startswith("as above") else first.setdefault(name, line) and line

    return {int(number): (whole(one), whole(other)) for number, one, other in found}


def merging(is_same):
    """A reply that joins each pair for whose two lines of evidence `is_same` is true."""
    return lambda request: {"same": [n for n, two in pairs_of(request).items() if is_same(*two)]}


def comparing(replaced=(), kept=()):
    """A reply on changes. Each fact is given by a piece of its line, and skipped if not shown."""

    def reply(request):
        lines = re.findall(r"^(\d+) (.*)", request["messages"][-1]["content"], re.MULTILINE)

        def numbers(pieces):
            return [int(n) for piece in pieces for n, line in lines if piece in line]

        pairs = [pair for pair in map(numbers, replaced) if len(pair) == 2]
        return {"replaced": pairs, "kept": numbers(kept)}

    return reply


def plausible_extraction(text, speaker=""):
    """Capitalised names, and a fact wherever a few lower-case words stand between two."""
    if speaker:
        text = re.sub(r"\bI\b", lambda _: speaker, text)
    names = [name for name in re.findall(_NAME, text) if name not in _NOT_NAMES]
    facts = [
        RawFact(subject, verb.strip(), object_, next((_SLOTS[w] for w in _SLOTS if w in verb), ""))
        for subject, verb, object_ in _FACT.findall(text)
        if subject in names and object_ in names
    ]
    types = dict.fromkeys(names, "Person")
    for fact in facts:
        if fact.slot:
            types[fact.object] = "Place" if fact.slot == "residence" else "Organization"
    return Extraction(types, facts)


def _on_the_wire(number, extraction):
    entities = [
        f"{name} | {kind} | {extraction.descriptions.get(name, '')}".strip("| ")
        for name, kind in extraction.entities.items()
    ]
    return {"id": number, "entities": entities, "facts": list(map(_line, extraction.facts))}


def _line(fact):
    details = {"slot": fact.slot, "since": fact.since, "until": fact.until}
    given = [f"{name}={value}" for name, value in details.items() if value]
    return " | ".join(
        [fact.subject, fact.predicate, fact.object, *given, *filter(None, [fact.mood])]
    )


def _minimal(schema, definitions):
    if "$ref" in schema:
        return _minimal(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _minimal(schema["anyOf"][-1], definitions)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    match schema.get("type"):
        case "object":
            return {k: _minimal(v, definitions) for k, v in schema.get("properties", {}).items()}
        case "array":
            return [
                _minimal(schema["items"], definitions) for _ in range(schema.get("minItems", 0))
            ]
        case "integer" | "number":
            return schema.get("minimum", 0)
    return {"string": "OK", "boolean": False}.get(schema.get("type"))


def embeddings(request):
    """Bags of hashed words, not of unit length, and in reverse order, as a server may send them."""
    texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
    if len(texts) > 2048 or not all(texts):
        return HttpError(400, "Invalid input.")
    data = []
    for index, text in enumerate(texts):
        vector = [0.0] * DIMENSIONS
        for word in re.findall(r"\w+", text.lower()) or [""]:
            vector[zlib.crc32(word.encode()) % DIMENSIONS] += 2.0
        data.append({"object": "embedding", "index": index, "embedding": vector})
    return {"object": "list", "model": request["model"], "data": data[::-1]}


def _usage(request, reply):
    if reply.usage is not None:
        return reply.usage
    extras = [request[key] for key in ("response_format", "tools") if key in request]
    prompt = count_tokens(text_of(request) + "".join(_compact(extra) for extra in extras))
    written = count_tokens((reply.text or "") + "".join(map(_compact, reply.tool_calls)))
    return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _deltas(reply):
    for word in reply.reasoning.split():
        yield {"reasoning_content": f"{word} "}
    for piece in re.findall(r"<|[^\s<]+\s*|\s+", reply.text or ""):
        yield {"content": piece}
    if reply.refusal:
        yield {"refusal": reply.refusal}
    for index, call in enumerate(reply.tool_calls):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield {"tool_calls": [{**call, "index": index, "function": {"name": name}}]}
        for part in (arguments[:3], arguments[3:]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": part}}]}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    stopped = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_GET(self):
        self._send(_compact({"object": "list", "data": [{"id": "fake", "object": "model"}]}))

    def do_POST(self):
        if self.server.stopped:  # a connection that was kept alive must go down with the server
            raise ConnectionError
        fake = self.server.fake
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fake.requests.append(request)
        fake.headers.append(self.headers)
        fake.paths.append(self.path)
        chat = self.path.partition("?")[0].endswith("/chat/completions")
        match reply := fake.answer(request) if chat else fake.embeddings(request):
            case HttpError(status, message, code, headers):
                error = {"error": {"message": message, "type": code, "code": code}}
                self._send(_compact(error), status, headers)
            case Raw(body, content_type, status):
                self._send(body, status, {"Content-Type": content_type})
            case SlowStream():
                self._slowly(request, reply)
            case Completion():
                self._complete(request, reply)
            case str():
                self._complete(request, Completion(reply))
            case _ if chat:
                self._complete(request, Completion(_compact(reply)))
            case _:
                self._send(_compact(reply))

    def _send(self, body, status=200, headers=None):
        data = body.encode()
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _complete(self, request, reply, wait=lambda number: None):
        wait(0)
        if request.get("stream"):
            self._stream(request, reply, wait)
            return
        message = {"role": "assistant", "content": reply.text, "refusal": reply.refusal}
        message["tool_calls"] = reply.tool_calls or None
        message["reasoning_content"] = reply.reasoning or None
        choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
        usage = _usage(request, reply)
        self._send(_compact({"model": request["model"], "choices": [choice], "usage": usage}))

    def _stream(self, request, reply, wait):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for number, delta in enumerate(_deltas(reply), 1):
            self._event({"choices": [{"index": 0, "delta": delta}]})
            wait(number)
        self._event({"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish_reason}]})
        if request.get("stream_options", {}).get("include_usage"):
            self._event({"choices": [], "usage": _usage(request, reply)})
        self.wfile.write(b"data: [DONE]\n\n")

    def _event(self, event):
        self.wfile.write(f"data: {_compact(event)}\n\n".encode())

    def _slowly(self, request, slow):
        def wait(number):
            # The client sends nothing more, so a readable socket is one that it has closed.
            if number >= slow.at_once and select.select([self.connection], [], [], slow.delay)[0]:
                raise ConnectionError

        slow.started.set()
        try:
            self._complete(request, Completion(slow.text), wait)
        except ConnectionError:
            slow.disconnected.set()
            raise
