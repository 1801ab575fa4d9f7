"""Searching and paging what is already in memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

T = TypeVar("T")


@dataclass(frozen=True)
class Listing(Generic[T]):
    shown: Sequence[T]
    total: int
    page: int
    pages: int


class Search(BaseModel):
    q: str = ""
    page: int = Field(1, ge=1)

    def listing(self, items: Sequence[T], name: Callable[[T], str], size: int) -> Listing[T]:
        wanted = self.q.strip().casefold()
        found = [item for item in items if wanted in name(item).casefold()]
        pages = max(1, math.ceil(len(found) / size))
        page = min(self.page, pages)
        return Listing(found[(page - 1) * size : page * size], len(found), page, pages)
