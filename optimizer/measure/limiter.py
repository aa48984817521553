"""Concurrency that backs off under rate limits."""

import asyncio


class Limiter:
    """Lets `most` calls run at once; half as many after a rate limit, then slowly more again."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._allowed = float(most)
        self._places = asyncio.Semaphore(most)
        self._withheld = 0
        self._backoffs = 0

    async def enter(self) -> int:
        """Wait for a place. Give the returned mark back to `leave`."""
        await self._places.acquire()
        return self._backoffs

    def leave(self, mark: int, *, throttled: bool) -> None:
        if not throttled:
            self._allowed = min(self._most, self._allowed + 1 / self._allowed)
        elif mark == self._backoffs:  # calls that were in flight together count as one signal
            self._allowed = max(1, self._allowed / 2)
            self._backoffs += 1
        self._withheld += 1
        while self._most - self._withheld < int(self._allowed):
            self._withheld -= 1
            self._places.release()
