"""Bill Anthropic requests by their size, with a prompt cache that honours their markers."""

import hashlib
import json
from dataclasses import replace

BYTES_IN_A_TOKEN = 4
_LOOK_BACK_BLOCKS = 20
_SECONDS = {"5m": 300, "1h": 3600}
_WRITE_RATIO = {"5m": 1.25, "1h": 2}


class Biller:
    """Rates are US dollars per million tokens."""

    def __init__(self, input_rate, output_rate, read_rate):
        self._rates = input_rate, output_rate, read_rate
        self._cache = {}
        """A prefix's digest to when it can first be read, and when it expires."""
        self.dollars = 0.0

    def billed(self, request, reply):
        """The reply with its input counted. A request is billed whole, even if it is dropped."""
        prefixes = list(_prefixes(request.body))
        marked = [index for index, (_, _, ttl) in enumerate(prefixes) if ttl]
        looked_at = {
            i for mark in marked for i in range(max(mark - _LOOK_BACK_BLOCKS, 0), mark + 1)
        }
        hits = [i for i in looked_at if self._is_cached(prefixes[i][0], request.time)]
        read = max((prefixes[index][1] for index in hits), default=0)

        covered, weighted = read, 0
        for digest, tokens, ttl in (prefixes[index] for index in marked):
            weighted += max(tokens - covered, 0) * _WRITE_RATIO[ttl]
            covered = max(covered, tokens)
            ready = request.time + reply.delay  # requests side by side miss each other's writes
            ready = min(ready, self._cache.get(digest, (ready,))[0])
            self._cache[digest] = ready, request.time + _SECONDS[ttl]

        total = prefixes[-1][1]
        input_rate, output_rate, read_rate = self._rates
        self.dollars += (
            (total - covered + weighted) * input_rate
            + read * read_rate
            + reply.output_tokens * output_rate
        ) / 1e6
        return replace(
            reply, input_tokens=total, cache_read_tokens=read, cache_write_tokens=covered - read
        )

    def _is_cached(self, digest, now):
        ready, expires = self._cache.get(digest, (0, 0))
        return ready <= now < expires


def _prefixes(body):
    """For each block: the digest and tokens of all up to its end, and its marker's lifetime."""
    digest, size = hashlib.sha256(body["model"].encode()), 0
    for block in _blocks(body):
        content = {key: value for key, value in block.items() if key != "cache_control"}
        data = json.dumps(content, sort_keys=True, ensure_ascii=False).encode()
        digest.update(data)
        size += len(data)
        marker = block.get("cache_control")
        yield digest.digest(), size // BYTES_IN_A_TOKEN, marker and marker.get("ttl", "5m")


def _blocks(body):
    yield from body.get("tools") or ()
    for content in (body.get("system") or [], *(m["content"] for m in body["messages"])):
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            # Claude Code's note to the vendor's billing, which differs with each prompt.
            if not block.get("text", "").startswith("x-anthropic-billing-header"):
                yield block
