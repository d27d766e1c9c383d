"""The parts of an OpenAI-compatible server's answers that we read. Servers leave fields out, or send them as null."""

from typing import Any

from msgspec import Struct


class FunctionPart(Struct):
    name: str | None = None
    arguments: str | None = None


class CallPart(Struct):
    index: int | None = None
    id: str | None = None
    function: FunctionPart | None = None


class Delta(Struct):
    content: str | None = None
    # The first is llama-server's and DeepSeek's name, and the second vLLM's and OpenRouter's.
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[CallPart] | None = None


class Choice(Struct):
    delta: Delta | None = None
    finish_reason: str | None = None


class Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Chunk(Struct):
    choices: list[Choice] | None = None
    usage: Usage | None = None


class ModelList(Struct):
    data: list[dict[str, Any]] | None = None
