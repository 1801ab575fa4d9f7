"""The scheduler. APScheduler only ticks; what is due is in the database."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from driftgauge.monitoring import due_work
from driftgauge.settings import Settings
from driftgauge.store import Database
from driftgauge.store.database import OUTAGES

log = logging.getLogger(__name__)


class Scheduler:
    def __init__(self, database: Database, settings: Settings, clock: Callable[[], datetime]) -> None:
        self._database, self._clock, self._thread_count = database, clock, settings.check_threads
        self._threads = ThreadPoolExecutor(max(1, settings.check_threads), thread_name_prefix="check")
        self._lock = threading.Lock()
        self._busy: set[int] = set()
        self._stopping = False
        self._ticker = BackgroundScheduler(timezone=UTC)
        self._ticker.add_job(
            self._tick, "interval", seconds=settings.tick_seconds, misfire_grace_time=None, coalesce=True
        )

    def start(self) -> None:
        self._ticker.start()

    def stop(self) -> None:
        """Let the turns that have begun finish."""
        with self._lock:
            self._stopping = True
        self._ticker.shutdown()
        self._threads.shutdown()

    def _tick(self) -> None:
        """Hand due monitors to the free threads."""
        with self._lock:
            try:
                while not self._stopping and len(self._busy) < self._thread_count:
                    monitor_id = due_work.claim(self._database, self._clock(), self._busy)
                    if monitor_id is None:
                        return
                    self._busy.add(monitor_id)
                    self._threads.submit(self._take_turn, monitor_id)
            except OUTAGES as error:
                log.warning("The scheduler cannot reach the database: %s", type(error).__name__)

    def _take_turn(self, monitor_id: int) -> None:
        try:
            due_work.work_on(self._database, monitor_id, self._clock)
        except Exception:
            log.exception("The turn of monitor %d broke off, and will be taken again", monitor_id)
        finally:
            with self._lock:
                self._busy.remove(monitor_id)
        self._tick()
