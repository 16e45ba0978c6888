"""The routes, and what they share."""

from typing import Annotated

from fastapi import Depends, Request

from heedful.recommender.recommender import Recommender
from heedful.service.worker import Worker


async def _worker(request: Request) -> Worker:
    return request.app.state.worker


async def _current(request: Request) -> Recommender:
    return await request.app.state.worker.current()


ThisWorker = Annotated[Worker, Depends(_worker)]
Current = Annotated[Recommender, Depends(_current)]
