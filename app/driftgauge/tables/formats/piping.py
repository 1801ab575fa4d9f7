"""Objects through a pipe, with the memory of their columns written and read as it lies."""

import io
import pickle
import sys
from contextlib import suppress
from typing import IO, Any

import polars as pl


class _Pickler(pickle.Pickler):
    def reducer_override(self, held: Any) -> Any:
        """A series pickles itself by copying, on both sides. As Arrow, it only points to its buffers."""
        if not isinstance(held, pl.Series):
            return NotImplemented
        return pl.Series, (held.name, held.to_arrow(compat_level=pl.CompatLevel.newest()))


def send(held: object, pipe: IO[bytes]) -> None:
    buffers: list[pickle.PickleBuffer] = []
    outline = io.BytesIO()
    _Pickler(outline, 5, buffer_callback=buffers.append).dump(held)
    pickle.dump((outline.getvalue(), [len(buffer.raw()) for buffer in buffers]), pipe)
    pipe.writelines(buffer.raw() for buffer in buffers)


def receive(pipe: Any, most_bytes: int) -> Any:
    import pyarrow as pa

    outline, sizes = pickle.load(pipe)
    # Columns that share one buffer each send it, so they may come to far more than the sender holds.
    if sum(sizes) > most_bytes:
        raise pickle.UnpicklingError(f"The buffers take over {most_bytes:,} bytes")
    buffers = list(map(pa.allocate_buffer, sizes))
    if list(map(pipe.readinto, buffers)) != sizes:
        raise EOFError
    return pickle.loads(outline, buffers=buffers)


def widen(pipe: IO[bytes]) -> None:
    """A wide pipe is three times as fast. `Popen` can ask for one too, but fails if the user's quota is spent."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
