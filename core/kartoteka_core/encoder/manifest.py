"""The description that lies beside a prepared model."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Self

# Part of the cache key: raise it with any change to what preparation writes.
RECIPE = 3

_FILE = "kartoteka.json"


class Variant(StrEnum):
    """Ways to run a model, from the fastest to the most exact."""

    INT8 = "int8"
    INT7 = "int7"  # for processors on which full-range weights overflow
    FLOAT32 = "float32"
    REFERENCE = "reference"


@dataclass(frozen=True)
class Manifest:
    variant: Variant
    dimensions: int
    max_tokens: int
    query_prompt: str
    passage_prompt: str
    # The lowest cosine to the reference, for each variant that was tried.
    cosines: dict[str, float] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self), indent=2))

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / _FILE).read_text())
        return cls(**fields | {"variant": Variant(fields["variant"])})
