"""Loopback servers in six providers' own formats. Each refuses what its provider refuses.

The conversation is always the same: two tool calls, an empty answer, and then "Done." for good.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

TOOL = "list_profiles"
STEPS = 2
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def check_schema(schema):
    if isinstance(schema, dict):
        require(
            str(schema.get("type")).lower() != "array" or "items" in schema,
            "array schema missing items",
        )
        for value in schema.values():
            check_schema(value)


def check_types(schema):
    """Gemini's rule."""
    require("type" in schema or "anyOf" in schema, "schema didn't specify the schema type field")
    members = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for member in members + [schema[name] for name in schema.keys() & {"items"}]:
        check_types(member)


class OpenAI:
    model = "openai/gpt-4.1"

    def __init__(self):
        self.requests, self.refusals, self.ids = [], [], []

    def answer(self, path, body):
        """A whole answer, or the list of a stream's events."""
        self.check(body)
        step = len(self.requests)
        self.requests.append(body)
        return self.stream(step) if body.get("stream") or "stream" in path else self.whole(step)

    def text(self, step):
        return "Done." if step > STEPS else ""

    def new_id(self, step):
        return f"call_{step}_{'x' * 20}"

    def extras(self, step):
        return {}

    def check(self, body):
        for tool in body["tools"]:
            require(re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"]), "invalid function name")
            check_schema(tool["function"]["parameters"])
        unanswered = []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(
                    message["tool_call_id"] in unanswered, "a tool message must answer a tool call"
                )
                unanswered.remove(message["tool_call_id"])
            else:
                require(not unanswered, "tool_calls must be followed by tool messages")
                unanswered = [call["id"] for call in message.get("tool_calls") or ()]
                require(set(unanswered) <= set(self.ids), "unknown tool call id")
                if unanswered:
                    self.check_call_turn(message, self.ids.index(unanswered[0]))

    def check_call_turn(self, message, step):
        pass

    def message(self, step):
        message = {"role": "assistant", "content": self.text(step)} | self.extras(step)
        if step < STEPS:
            self.ids.append(self.new_id(step))
            function = {"name": TOOL, "arguments": "{}"}
            message["tool_calls"] = [
                {"index": 0, "id": self.ids[-1], "type": "function", "function": function}
            ]
        return message

    def envelope(self, kind, choice, **more):
        return {
            "id": "1",
            "object": kind,
            "created": 1,
            "model": "m",
            "choices": [{"index": 0} | choice],
            **more,
        }

    def whole(self, step):
        choice = {
            "message": self.message(step),
            "finish_reason": "tool_calls" if step < STEPS else "stop",
        }
        return self.envelope("chat.completion", choice, usage=USAGE)

    def stream(self, step):
        [choice] = self.whole(step)["choices"]
        kind = "chat.completion.chunk"
        last = {"delta": {}, "finish_reason": choice["finish_reason"]}
        return [
            self.envelope(kind, {"delta": choice["message"]}),
            self.envelope(kind, last, usage=USAGE),
            "[DONE]",
        ]


class DeepSeek(OpenAI):
    model = "deepseek/deepseek-reasoner"

    def extras(self, step):
        return {"reasoning_content": f"Thought {step}."}

    def check_call_turn(self, message, step):
        require(
            message.get("reasoning_content") == f"Thought {step}.",
            "The reasoning_content in the thinking mode must be passed back to the API.",
        )


class Mistral(OpenAI):
    model = "mistral/mistral-large-latest"

    def new_id(self, step):
        return f"abcDEF12{step}"

    def check(self, body):
        super().check(body)
        for earlier, later in pairwise(body["messages"]):
            require(
                (earlier["role"], later["role"]) != ("tool", "user"),
                "Unexpected role 'user' after role 'tool'",
            )
            require(
                later["role"] != "assistant" or later.get("content") or later.get("tool_calls"),
                "Assistant message must have either content or tool_calls",
            )


class OpenRouter(OpenAI):
    model = "openrouter/google/gemini-3-pro-preview"

    def check(self, body):
        super().check(body)
        for tool in body["tools"]:
            check_types(tool["function"]["parameters"])

    def extras(self, step):
        return {
            "reasoning_details": [
                {"type": "reasoning.encrypted", "data": f"sealed{step}", "index": 0}
            ]
        }

    def check_call_turn(self, message, step):
        require(
            message.get("reasoning_details") == self.extras(step)["reasoning_details"],
            "Provider returned error",
        )


class Anthropic(OpenAI):
    """Its signatures hold only for the prompt that they were made under."""

    model = "anthropic/claude-sonnet-4-5"

    def check(self, body):
        self.prompt = hashlib.sha256(body["system"][0]["text"].encode()).hexdigest()
        require("cache_control" in body["system"][-1], "this test wants the prompt cached")
        asked = []
        for message in body["messages"]:
            blocks = message["content"]
            answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            require(answered == asked, "tool_use ids were found without tool_result blocks")
            require(
                blocks and all(block.get("text", "x").strip() for block in blocks),
                "text content blocks must be non-empty",
            )
            asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
            require(set(asked) <= set(self.ids), "unknown tool_use id")
            for block in blocks:
                require(
                    block.get("signature", self.prompt) == self.prompt,
                    "Invalid `signature` in `thinking` block",
                )
            if asked and message is body["messages"][-2] and len(self.requests) <= STEPS:
                require(
                    blocks[0]["type"] == "thinking",
                    "A final assistant message must start with its reasoning",
                )

    def whole(self, step):
        content = [{"type": "text", "text": self.text(step)}] if step > STEPS else []
        if step < STEPS:
            self.ids.append(f"toolu_0{step}")
            content = [
                {"type": "thinking", "thinking": "Hm.", "signature": self.prompt},
                {"type": "tool_use", "id": self.ids[-1], "name": TOOL, "input": {}},
            ]
        usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 10}
        reason = "tool_use" if step < STEPS else "end_turn"
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": content,
            "stop_reason": reason,
            "usage": usage,
        }

    def stream(self, step):
        whole = self.whole(step)
        events = [
            {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
        ]
        for index, block in enumerate(whole["content"]):
            parts = {
                name: block[name] for name in ("text", "thinking", "signature") if name in block
            }
            deltas = [{"type": f"{name}_delta", name: text} for name, text in parts.items()]
            events.append(
                {
                    "type": "content_block_start",
                    "index": index,
                    "content_block": block | dict.fromkeys(parts, ""),
                }
            )
            for delta in deltas or [{"type": "input_json_delta", "partial_json": "{}"}]:
                events.append({"type": "content_block_delta", "index": index, "delta": delta})
            events.append({"type": "content_block_stop", "index": index})
        last = {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"]},
            "usage": whole["usage"],
        }
        return [*events, last, {"type": "message_stop"}]


class Gemini(OpenAI):
    model = "gemini/gemini-3-pro-preview"

    def check(self, body):
        for tool in body["tools"]:
            for declared in next(iter(tool.values())):
                check_schema(declared)
                check_types(declared["parameters"])
                require("strict" not in declared, 'Unknown name "strict"')
        signatures, asked = [], 0
        for content in body["contents"]:
            parts = [
                {name.replace("_", "").lower(): value for name, value in part.items()}
                for part in content["parts"]
            ]
            require(parts, "contents.parts must not be empty")
            require(
                sum("functionresponse" in part for part in parts) == asked,
                "function response turn must come immediately after a function call turn",
            )
            calls = [part for part in parts if "functioncall" in part]
            asked, signatures = (
                len(calls),
                signatures + [part.get("thoughtsignature") for part in calls],
            )
        if len(self.requests) <= STEPS:
            require(signatures == self.ids, "Function call is missing a thought_signature")

    def whole(self, step):
        part = {"text": self.text(step)}
        if step < STEPS:
            self.ids.append(base64.b64encode(b"sealed%d" % step * 40).decode())
            part = {"functionCall": {"name": TOOL, "args": {}}, "thoughtSignature": self.ids[-1]}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }

    def stream(self, step):
        return [self.whole(step)]


PROVIDERS = [OpenAI, Anthropic, Gemini, DeepSeek, Mistral, OpenRouter]


@contextmanager
def serving(provider):
    """Yields its base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                status, answer = 200, provider.answer(self.path, body)
            except Refused as refusal:
                provider.refusals.append(str(refusal))
                status, answer = 400, {"error": {"message": str(refusal)}}
            is_stream = isinstance(answer, list)
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if is_stream else "application/json"
            )
            self.end_headers()
            self.wfile.write(
                ("".join(map(_event, answer)) if is_stream else json.dumps(answer)).encode()
            )

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
