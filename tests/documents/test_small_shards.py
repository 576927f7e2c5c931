import numpy as np

from kartoteka_ingestion.index.base import SLOTS, Entry, Narrowing
from kartoteka_ingestion.index.edge import FEW_POINTS, EdgeIndex

VECTOR = np.ones(4, np.float32)


def entry(revision, label, passages):
    texts, vectors = ["refund"] * passages, np.tile(VECTOR, (passages, 1))
    return Entry(revision, [label], None, None, "", texts, vectors)


def test_a_shard_filters_alike_before_and_after_it_gets_its_payload_indexes(tmp_path):
    index, seen = EdgeIndex.create(tmp_path / "shard", "", 4), []
    for added in ([entry(1, "hr", 2), entry(2, "sales", 2)], [entry(3, "sales", FEW_POINTS)]):
        index.apply(added)
        index.close()
        index = EdgeIndex.load(tmp_path / "shard", "")
        found = index.candidates(VECTOR, [], Narrowing(["hr"], [], False, None), 10)
        seen.append((index.is_small, sorted(one.point - SLOTS for one in found)))
    index.close()

    assert seen == [(True, [1, 2]), (False, [1, 2])]
