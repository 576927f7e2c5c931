"""What every encoder promises, and how its callers share the processor."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import numpy.typing as npt

from kartoteka_core.encoder.machine import give_way
from kartoteka_core.errors import Unavailable

Vectors = npt.NDArray[np.float32]

MAX_TOKENS = 1024
# A tokenizer reads all of a text before it truncates, so a huge one is cut first.
MAX_CHARACTERS = 32 * MAX_TOKENS


class Encoder(ABC):
    """Safe to call from many threads. Vectors are finite and of unit length."""

    def __init__(self, name: str, dimensions: int, *, workers: int, batch_size: int) -> None:
        self.name = name
        self.dimensions = dimensions
        self._batch_size = batch_size
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="encoder", initializer=give_way)
        self._batches_ahead = 2 * workers

    def widen(self) -> None:  # noqa: B027 - torch spreads its work over the cores already
        """Let a text use a second core while one is idle. It pays only in a process that stays."""

    def encode_query(self, text: str) -> Vectors:
        """The query's vector, made on the caller's thread so that it joins no queue."""
        vector: Vectors = self._encode([text], query=True)[0]
        return vector

    def encode_passages(self, texts: Sequence[str]) -> Vectors:
        """One row for each text, from its first MAX_TOKENS tokens at most."""
        vectors = np.empty((len(texts), self.dimensions), np.float32)

        def fill(rows: list[int]) -> None:
            vectors[rows] = self._encode([texts[row] for row in rows], query=False)

        # Texts of like length need little padding, and with the shortest last the workers
        # finish together.
        order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
        size = self._batch_size
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        if len(batches) == 1:
            fill(batches[0])
            return vectors
        # A call queues only enough to keep the workers busy, so calls take turns.
        queued: deque[Future[None]] = deque()
        for batch in batches:
            if len(queued) == self._batches_ahead:
                queued.popleft().result()
            queued.append(self._pool.submit(fill, batch))
        for future in queued:
            future.result()
        return vectors

    def _encode(self, texts: list[str], *, query: bool) -> Vectors:
        # JSON can carry half of a surrogate pair, which tokenizers refuse.
        readable = [text[:MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        vectors = self._embed(readable, query=query)
        lengths: Vectors = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise Unavailable(f"The embedder {self.name!r} gave a zero or non-finite vector.")
        return vectors / lengths

    @abstractmethod
    def _embed(self, texts: list[str], *, query: bool) -> Vectors:
        """The model's output, of any length, for one batch of one caller's texts."""
