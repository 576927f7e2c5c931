"""Real documents, questions and conversations, and more of them than the data holds."""

import hashlib
import pickle
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.bench import Bench
from kartoteka_core.encoder import Encoder, load_encoder
from kartoteka_core.settings import Settings
from kartoteka_ingestion.editing.versions import titled
from kartoteka_ingestion.parse_worker import read_document
from kartoteka_ingestion.parsed import EmptyDocument, ParsedDocument
from kartoteka_ingestion.parsing import PARSER_VERSION
from kartoteka_ingestion.store.vectors import encoder_inputs

REAL_PASSAGES = 4000
"""A larger store has copies of these."""
SHIFT = 0.5
"""A copy's vector is moved by this much of the difference between two other real vectors."""
GROUPS = {"few": 0.02, "some": 0.2, "most": 0.78}


class Page(NamedTuple):
    path: str
    group: str
    body: ParsedDocument
    texts: list[str]
    """Its passages as the encoder takes them, which is also what the peers are given."""
    vectors: np.ndarray


def our_encoder() -> Encoder:
    """As a server has it."""
    settings = Settings()
    encoder = load_encoder(settings.embedder, settings.cache)
    encoder.widen()
    return encoder


def documents(bench: Bench) -> list[tuple[str, str]]:
    """Paths and Markdown: Polish and English handbooks and help pages, always in one mixed order."""
    corpora = bench.data / "corpora"
    found = [
        (str(file.relative_to(corpora)), file.read_text())
        for file in sorted(corpora.glob("*/docs/**/*.md"))
    ]
    for number, row in enumerate(bench.rows("sets/doc2dial/corpus.jsonl")):
        found.append((f"doc2dial/{number}.md", f"# {row['title']}\n\n{row['text']}"))
    random.Random(0).shuffle(found)
    return found


def parsed(bench: Bench, passages: int) -> Iterator[tuple[str, str, ParsedDocument]]:
    """The first documents that come to this many passages, each with its text."""
    for path, text in documents(bench):
        with suppress(EmptyDocument):
            body = read_document(path, text.encode())
            yield path, text, body
            if (passages := passages - len(body.passages)) <= 0:
                return


def write_files(folder: Path, files: Sequence[tuple[str, str]]) -> Path:
    for path, text in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def questions(bench: Bench, *sets: str) -> list[str]:
    """No two are the same."""
    files = [f"sets/{name}/queries.jsonl" for name in sets]
    everything = [*sorted(bench.data.glob("sets/*/queries.jsonl")), "memory/locomo/questions.jsonl"]
    found = sorted({row["text"] for file in files or everything for row in bench.rows(file)})
    random.Random(0).shuffle(found)
    return found


def sentences(bench: Bench) -> list[str]:
    """Plain ones from the sets, to make any number of different pages from."""
    rows = [row for file in bench.data.glob("sets/*/corpus.jsonl") for row in bench.rows(file)]
    found = {one for row in rows for one in row["text"].split(". ")}
    return sorted(one for one in found if 60 < len(one) < 250 and not {*"\n[<{"} & {*one})


def turns(bench: Bench) -> Iterator[dict[str, Any]]:
    """LoCoMo's turns as new memories, round and round."""
    rows = bench.rows("memory/locomo/turns.jsonl")[: bench.size(None, 200)]
    for lap in count():
        for row in rows:
            session = f"{lap}/{row['conversation']}/{row['session']}"
            said = {"text": row["text"], "speaker": row["speaker"], "occurred_at": row["time"]}
            yield said | {"session": session}


class RealVectors:
    """Our encoder's vectors, made once for all runs."""

    def __init__(self, bench: Bench) -> None:
        encoder = our_encoder()
        self._encode = encoder.encode_passages
        self._file = bench.kept / f"vectors-{_digest(encoder.name).hex()}.pickle"
        self._known = pickle.loads(self._file.read_bytes()) if self._file.exists() else {}

    def of(self, texts: Sequence[str]) -> np.ndarray:
        if new := {_digest(text): text for text in texts if _digest(text) not in self._known}:
            self._known |= zip(new, self._encode(list(new.values())), strict=True)
            draft = self._file.with_suffix(".new")
            draft.write_bytes(pickle.dumps(self._known))
            draft.replace(self._file)
        return np.array([self._known[_digest(text)] for text in texts])


def pages(bench: Bench, passages: int) -> Iterator[Page]:
    """At least this many passages. A copy of a page has its own title and vectors."""
    real = _real_pages(bench, min(passages, bench.size(REAL_PASSAGES, 100)))
    pool = RealVectors(bench).of([text for _, body in real for text in encoder_inputs(body)])
    chance = np.random.default_rng(0)
    for copy in count():
        start = 0
        for path, body in real:
            size = len(body.passages)
            vectors, start = pool[start : start + size], start + size
            if copy:
                one, other = pool[chance.integers(len(pool), size=(2, size))]
                vectors = vectors + SHIFT * (one - other)
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                body = titled(body, f"{body.title} {copy}")
            group = str(chance.choice(list(GROUPS), p=list(GROUPS.values())))
            yield Page(f"{copy}/{path}", group, body, encoder_inputs(body), vectors)
            if (passages := passages - size) <= 0:
                return


def _real_pages(bench: Bench, passages: int) -> list[tuple[str, ParsedDocument]]:
    """They are kept, so that the peers are given exactly what a kept store holds."""
    file = bench.kept / f"pages-{passages}-{PARSER_VERSION}.pickle"
    if not file.exists():
        file.write_bytes(pickle.dumps([(path, body) for path, _, body in parsed(bench, passages)]))
    return pickle.loads(file.read_bytes())


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()
