"""Limits on how many costly requests run at once."""

from collections.abc import AsyncIterator, Callable

from fastapi import HTTPException, Request


def at_most(count: int, name: str) -> Callable[[Request], AsyncIterator[None]]:
    """A dependency that holds one of `count` places until the response has been sent."""

    async def hold(request: Request) -> AsyncIterator[None]:
        running = request.app.state.running
        if running[name] >= count:
            raise HTTPException(429, f"{count} {name} are in progress", {"Retry-After": "5"})
        running[name] += 1
        try:
            yield
        finally:
            running[name] -= 1

    return hold
