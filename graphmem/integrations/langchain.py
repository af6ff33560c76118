"""A memory, local or remote, as a LangChain retriever, chat history and tools."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from graphmem.agents.toolbox import Toolbox
from graphmem.client.awaiting import in_thread
from graphmem.conversations.handle import Conversation
from graphmem.conversations.messages import Message
from graphmem.documents import DEFAULT_SPACE
from graphmem.errors import NotFound
from graphmem.integrations.extras import needing
from graphmem.integrations.retrieving import retrieve
from graphmem.memory import Memory

with needing("langchain"):
    from langchain_core.chat_history import BaseChatMessageHistory
    from langchain_core.documents import Document
    from langchain_core.messages import BaseMessage, convert_to_messages, convert_to_openai_messages
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.tools import BaseTool, StructuredTool, ToolException


class GraphmemRetriever(BaseRetriever):
    """`options` are those of a query. A call can override them: `invoke(text, k=3, as_of=day)`."""

    memory: Memory
    space: str = DEFAULT_SPACE
    k: int = 10
    options: dict[str, Any] = {}

    def _get_relevant_documents(
        self, query: str, *, run_manager: Any, **more: Any
    ) -> list[Document]:
        more.pop("verbose", None)  # LangChain's own
        options: Any = {"top_k": more.pop("k", self.k), **self.options, **more}
        found = retrieve(self.memory, query, self.space, options)
        return [
            Document(each.text, id=each.id, metadata=each.metadata | {"score": each.score})
            for each in found
        ]

    async def _aget_relevant_documents(self, query: str, **keywords: Any) -> list[Document]:
        return await in_thread(lambda: self._get_relevant_documents(query, **keywords))


class GraphmemChatHistory(BaseChatMessageHistory):
    """A conversation. With `max_tokens`, reading gives its window instead of all its messages."""

    def __init__(self, conversation: Conversation, max_tokens: int | None = None) -> None:
        super().__init__()
        self._conversation, self._max_tokens = conversation, max_tokens

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        if self._max_tokens:
            return convert_to_messages(self._conversation.window(max_tokens=self._max_tokens))
        return convert_to_messages(map(_as_dict, self._conversation.messages()))

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        if messages:
            self._conversation.extend(convert_to_openai_messages(messages, include_id=True))

    def clear(self) -> None:
        with suppress(NotFound):
            self._conversation.delete()


def as_tools(toolbox: Toolbox) -> list[BaseTool]:
    """From `memory.tools(...)`. A failure goes back to the model as the tool's error."""
    return [_as_tool(toolbox, schema["function"]) for schema in toolbox.schemas()]


def _as_tool(toolbox: Toolbox, function: dict[str, Any]) -> BaseTool:
    def run(**arguments: Any) -> str:
        result = toolbox.call(function["name"], arguments)
        if result.is_error:
            raise ToolException(result.text)
        return result.text

    return StructuredTool(
        name=function["name"],
        description=function["description"],
        args_schema=function["parameters"],
        func=run,
        handle_tool_error=True,
    )


def _as_dict(message: Message) -> dict[str, Any]:
    """`as_given` would put an ingested speaker's name into the text."""
    form = replace(message, name="").as_given()
    return form | {"id": message.id, "name": message.name or None}
