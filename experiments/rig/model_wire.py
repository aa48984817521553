"""The four wire formats of the scripted model: requests in, replies out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Call:
    name: str
    input: dict | str
    """A string is a custom tool's input on Responses, and raw arguments on Chat Completions."""
    namespace: str | None = None
    """Responses only."""


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    """With an error status, the error's message."""
    calls: Sequence[Call] = ()
    status: int = 200
    body: object = None
    """Sent in place of the usual body: a string as it is, anything else as JSON."""
    headers: Mapping[str, object] = field(default_factory=dict)
    delay: float = 0
    stop: str | None = None
    """The stop reason in the API's own words, if not the natural one."""
    input_tokens: int = 1000
    """Cached ones included."""
    output_tokens: int = 50
    thinking_tokens: int = 0
    """Gemini only, which counts them apart from the output."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True)
class Request:
    api: str
    """`anthropic`, `responses`, `chat` or `gemini`."""
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    number: int
    """Its place among all of the server's requests, from 1."""
    time: float
    model: str
    prompt: str
    """What the user asked, without the context that an agent adds."""
    text: str
    """Every string in the request, unescaped, one a line."""
    tools: tuple[str, ...]
    turn: int
    """1, plus the rounds of tool calls so far."""
    results: tuple[str, ...]
    """What each tool call so far returned."""


def api_at(path):
    route = path.partition("?")[0].lower()
    for api, endings in {
        "anthropic": ("/messages", "/invoke", ":rawpredict"),
        "responses": ("/responses",),
        "chat": ("/chat/completions",),
        "gemini": ("generatecontent",),
    }.items():
        if route.endswith(endings) and "count-tokens" not in route:
            return api
    return None


def parse_request(api, path, headers, body, number, time):
    prompt, results, turn, previous = "", [], 1, None
    for kind, text in _parts(body):
        if kind == "user" and turn == 1 and not text.lstrip().startswith("<system-reminder>"):
            prompt = text
        elif kind == "call" and previous != "call":
            turn += 1
        elif kind == "result":
            results.append(text)
        previous = kind
    return Request(
        api=api,
        path=path,
        headers=headers,
        body=body,
        number=number,
        time=time,
        model=body.get("model") or path.rpartition("/models/")[2].partition(":")[0],
        prompt=prompt,
        text="\n".join(_strings(body)),
        tools=tuple(_tool_names([*(body.get("tools") or ()), *_items(body)])),
        turn=turn,
        results=tuple(results),
    )


def _items(body):
    items = body.get("messages") or body.get("contents") or body.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _parts(body):
    """The conversation as ("user" | "call" | "result", text), whichever API carries it."""
    for item in _items(body):
        kind = item.get("type", "")
        if kind.endswith("_call") or item.get("tool_calls"):
            yield "call", ""
        elif kind.endswith("_call_output"):
            yield "result", _text_of(item["output"])
        elif item.get("role") == "tool":
            yield "result", _text_of(item["content"])
        else:
            content = item.get("content") or item.get("parts") or []
            for block in [{"text": content}] if isinstance(content, str) else content:
                if block.get("type") == "tool_use" or "functionCall" in block:
                    yield "call", ""
                elif block.get("type") == "tool_result":
                    yield "result", _text_of(block.get("content", ""))
                elif "functionResponse" in block:
                    yield "result", "\n".join(_strings(block["functionResponse"].get("response")))
                elif "text" in block and item.get("role") == "user":
                    yield "user", block["text"]


def _text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content)


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def _tool_names(entries):
    for entry in entries:
        if nested := entry.get("tools") or entry.get("functionDeclarations"):
            yield from _tool_names(nested)
        elif "role" not in entry and "call_id" not in entry:
            name = entry.get("function", entry).get("name")
            yield from [name] if name else []


def encode_reply(request, reply):
    """The content type and the body."""
    if isinstance(reply.body, str):
        return "text/plain", reply.body
    if reply.body is not None:
        return "application/json", json.dumps(reply.body)
    if reply.status != 200:
        return "application/json", json.dumps(_error(reply))
    whole, events = _ENCODERS[request.api](request, reply)
    if not (request.body.get("stream") or "streamGenerateContent" in request.path):
        return "application/json", json.dumps(whole)
    lines = []
    for event in events:
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    if request.api == "chat":
        lines.append("data: [DONE]\n\n")
    return "text/event-stream", "".join(lines)


def _error(reply):
    kind = {
        400: "invalid_request_error",
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        429: "rate_limit_error",
        529: "overloaded_error",
    }.get(reply.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": reply.text or kind}}


def _arguments(call):
    return call.input if isinstance(call.input, str) else json.dumps(call.input)


def _anthropic(request, reply):
    blocks = [] if reply.text is None else [{"type": "text", "text": reply.text}]
    blocks += [
        {"type": "tool_use", "id": f"toolu_{request.number}_{i}", "name": c.name, "input": c.input}
        for i, c in enumerate(reply.calls)
    ]
    stop = reply.stop or ("tool_use" if reply.calls else "end_turn")
    message = {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": blocks,
        "stop_reason": stop,
        "usage": {
            "input_tokens": reply.input_tokens - reply.cache_read_tokens - reply.cache_write_tokens,
            "cache_read_input_tokens": reply.cache_read_tokens,
            "cache_creation_input_tokens": reply.cache_write_tokens,
            "output_tokens": reply.output_tokens,
        },
    }
    begun = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": message | begun}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    spent = {"output_tokens": reply.output_tokens}
    ending = {"stop_reason": stop}
    if stop == "refusal":
        ending["stop_details"] = {"type": "refusal", "category": "cyber"}
    events.append({"type": "message_delta", "delta": ending, "usage": spent})
    return message, [*events, {"type": "message_stop"}]


def _responses(request, reply):
    items = []
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        identity = {"type": "message", "id": f"msg_{request.number}"}
        items.append({**identity, "role": "assistant", "content": content})
    for index, call in enumerate(reply.calls):
        suffix = f"{request.number}_{index}"
        item = {"id": f"fc_{suffix}", "call_id": f"call_{suffix}", "name": call.name}
        if isinstance(call.input, str):
            item |= {"type": "custom_tool_call", "input": call.input}
        else:
            item |= {"type": "function_call", "arguments": _arguments(call)}
        if call.namespace:
            item["namespace"] = call.namespace
        items.append({**item, "status": "completed"})
    head = {"id": f"resp_{request.number}", "created_at": 0, "model": request.model}
    response = {
        **head,
        "object": "response",
        "status": "incomplete" if reply.stop else "completed",
        "incomplete_details": {"reason": reply.stop} if reply.stop else None,
        "output": items,
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": reply.cache_read_tokens},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }
    events = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        at = {"output_index": index}
        if item["type"] == "message":
            piece = {"item_id": item["id"], "content_index": 0, "delta": reply.text}
            events.append(
                {"type": "response.output_item.added", **at, "item": item | {"content": []}}
            )
            events.append({"type": "response.output_text.delta", **at, **piece})
        else:
            events.append({"type": "response.output_item.added", **at, "item": item})
        events.append({"type": "response.output_item.done", **at, "item": item})
    return response, [*events, {"type": f"response.{response['status']}", "response": response}]


def _chat(request, reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{request.number}_{index}",
                "type": "function",
                "function": {"name": call.name, "arguments": _arguments(call)},
            }
            for index, call in enumerate(reply.calls)
        ]
    end = {"index": 0, "finish_reason": reply.stop or ("tool_calls" if reply.calls else "stop")}
    head = {"id": f"chatcmpl_{request.number}", "created": 0, "model": request.model}
    usage = {
        "prompt_tokens": reply.input_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cache_read_tokens},
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    whole = {**head, "object": "chat.completion", "choices": [{**end, "message": message}]}
    chunk = {**head, "object": "chat.completion.chunk"}
    return {**whole, "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{**end, "delta": {}}], "usage": usage},
    ]


def _gemini(request, reply):
    parts = [] if reply.text is None else [{"text": reply.text}]
    parts += [{"functionCall": {"name": call.name, "args": call.input}} for call in reply.calls]
    content = {"role": "model", "parts": parts}
    whole = {
        "candidates": [{"content": content, "finishReason": reply.stop or "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cache_read_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "thoughtsTokenCount": reply.thinking_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens + reply.thinking_tokens,
        },
    }
    return whole, [whole]


_ENCODERS = {"anthropic": _anthropic, "responses": _responses, "chat": _chat, "gemini": _gemini}
