"""Providers side by side, so that none waits for another."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from service.feeds.visit import Visit
from service.jobs.refresh import refresh
from service.settings import Settings


def run_together(
    settings: Settings, visits: Sequence[Visit], turn: Callable[[Visit], None], *others: Callable[[Settings], object]
) -> None:
    """Give each visit its turn, in order within a provider. The means are refreshed as each provider finishes."""

    def take_turns(provider: str) -> None:
        for visit in visits:
            if visit.provider.name == provider:
                with visit.guarded():
                    turn(visit)

    providers = dict.fromkeys(visit.provider.name for visit in visits)
    with ThreadPoolExecutor(len(providers) + len(others) or 1) as pool:
        try:
            tasks: list[Future[object]] = [pool.submit(take_turns, name) for name in providers]
            tasks += [pool.submit(other, settings) for other in others]
            for _ in as_completed(tasks):
                refresh(settings)
        except KeyboardInterrupt:
            for visit in visits:
                visit.client.cancelled.set()
            raise
    for task in tasks:
        task.result()
