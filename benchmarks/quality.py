"""Ranking and weak matches on the labelled sets, through the HTTP API and beside the peers.

Each set is one tenant. Every method ranks the same passages by the same vectors, and a document
stands where its first passage does.
"""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from unittest.mock import patch

import numpy as np

from harness.bench import Bench
from harness.data import RealVectors, our_encoder
from harness.peers import Lance, LocalQdrant, float32
from harness.results import NO_TARGET, Block, Chart, Table, at_least, at_most
from kartoteka import Client
from kartoteka_core.encoder import conversion
from kartoteka_core.encoder.manifest import RECIPE, Manifest, Variant
from kartoteka_core.encoder.prepared import PreparedEncoder
from kartoteka_core.encoder.reference import load_model
from kartoteka_core.ranking import bm25_weights, idf
from kartoteka_core.settings import Settings
from kartoteka_core.tenancy.keys import KeyRequest
from kartoteka_core.tenancy.principal import Principal
from kartoteka_ingestion.editing.ingest import UNTITLED
from kartoteka_ingestion.parse_worker import read_document
from kartoteka_ingestion.store.vectors import encoder_inputs
from kartoteka_service.http.server import open_server

SETS = ["allegro-faq-pl", "poquad-pl", "doc2dial", "aws-docs"]
IN_FLOAT32 = SETS[:3]
"""The fourth has more passages than these together, and too few questions to show a small loss."""
FAST, THOROUGH, DENSE = "Kartoteka, `fast`", "Kartoteka, `thorough`", "Dense alone"
TARGETS = {FAST: 0.86, THOROUGH: 0.89}
PASSAGES, STRANGERS = 40, 100
DISCOUNTS = 1 / np.log2(np.arange(2, 12))

Rankings = list[list[int]]
"""For each question, the numbers of the hits' documents."""


class LabelledSet:
    def __init__(self, bench: Bench, name: str) -> None:
        self.name, self._bench = name, bench
        judged = defaultdict(set)
        with (bench.data / "sets" / name / "qrels.tsv").open(encoding="utf-8") as lines:
            for row in csv.DictReader(lines, delimiter="\t"):
                judged[row["query-id"]].add(row["corpus-id"])
        asked = bench.rows(f"sets/{name}/queries.jsonl")[: bench.size(None, 4)]
        self.documents = bench.rows(f"sets/{name}/corpus.jsonl")
        if bench.quick:
            needed = set().union(*(judged[row["_id"]] for row in asked))
            self.documents = [row for row in self.documents if row["_id"] in needed]
        number = {row["_id"]: at for at, row in enumerate(self.documents)}
        self.questions = [row["text"] for row in asked]
        self.answers = [{number[one] for one in judged[row["_id"]]} for row in asked]

    @cached_property
    def passages(self) -> tuple[list[int], list[str]]:
        """Their documents, and their texts as the encoder takes them."""
        owners, texts = [], []
        for at, row in enumerate(self.documents):
            body = read_document(f"{UNTITLED}.md", row["text"].encode())
            title = row["title"] or ("" if body.title == UNTITLED else body.title)
            texts += encoder_inputs(replace(body, title=title))
            owners += [at] * len(body.passages)
        return owners, texts

    def by_document(self, rankings: Sequence[Sequence[int]]) -> Rankings:
        return [[self.passages[0][at] for at in ranking[:PASSAGES]] for ranking in rankings]

    def ndcg(self, rankings: Rankings) -> np.ndarray:
        scores = []
        for ranking, answers in zip(rankings, self.answers, strict=True):
            found = [document in answers for document in dict.fromkeys(ranking)][:10]
            scores.append(DISCOUNTS[: len(found)] @ found / DISCOUNTS[: len(answers)].sum())
        return np.array(scores)

    def dense_alone(self, variant: Variant) -> float:
        """The mean nDCG with this variant of the model on both sides."""
        texts = self.passages[1]
        inputs = [texts, self.questions] + [RECIPE] * (variant is not Variant.REFERENCE)
        digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
        file = self._bench.kept / f"{variant}-{digest}.npy"
        if not file.exists():
            query, passages = encoders(self._bench, variant)
            np.save(file, np.array(list(map(query, self.questions))) @ passages(texts).T)
        return float(self.ndcg(self.by_document(np.argsort(-np.load(file)))).mean())


def encoders(bench: Bench, variant: Variant) -> tuple[Callable, Callable]:
    """For a query and for passages. `int7` runs on every processor."""
    if variant is Variant.REFERENCE:
        return float32().query, float32().passages
    name, folder = Settings().embedder, bench.folder()
    with patch.object(conversion, "variants", lambda: [variant]):
        conversion.convert(name, load_model(name), folder)
    encoder = PreparedEncoder(name, folder, Manifest.read(folder))
    return encoder.encode_query, encoder.encode_passages


def plain_bm25(texts: Sequence[str], questions: Sequence[str]) -> np.ndarray:
    words = [re.findall(r"\w+", text.lower()) for text in texts]
    average, postings = np.mean([len(some) for some in words]), defaultdict(dict)
    for at, some in enumerate(words):
        for word, weight in bm25_weights(some, float(average)).items():
            postings[word][at] = weight
    scores = np.zeros((len(questions), len(texts)))
    for row, question in zip(scores, questions, strict=True):
        for found in map(postings.__getitem__, set(re.findall(r"\w+", question.lower()))):
            row[list(found)] += idf(len(found), len(texts)) * np.array([*found.values()])
    return scores


def others(bench: Bench, labelled: LabelledSet, vectors: np.ndarray) -> dict[str, Rankings]:
    texts, questions = labelled.passages[1], labelled.questions
    asked = np.array([our_encoder().encode_query(question) for question in questions])
    dense = asked @ vectors.T
    ranks = [np.argsort(np.argsort(-scores)) for scores in (dense, plain_bm25(texts, questions))]
    found = {
        DENSE: np.argsort(-dense),
        "The usual hybrid": np.argsort(-sum(1 / (61 + rank) for rank in ranks)),
    }
    lance, qdrant = Lance(bench.folder()), LocalQdrant()
    lance.index(texts, vectors, stem=not labelled.name.endswith("-pl"))
    qdrant.index(texts, vectors)
    for peer in (lance, qdrant):
        found[peer.name] = list(map(peer.search, questions, [PASSAGES] * len(asked), asked))
    return {method: labelled.by_document(rankings) for method, rankings in found.items()}


def upload(client: Client, labelled: LabelledSet, vectors: RealVectors) -> None:
    # The encoder's own vectors, so that it reads each passage once for all methods and runs.
    with patch.object(our_encoder(), "encode_passages", vectors.of):
        for at, row in enumerate(labelled.documents):
            client.put("default", f"{at}.md", row["text"].encode(), title=row["title"] or None)


def ask(client: Client, labelled: LabelledSet, effort: str) -> tuple[Rankings, list[bool]]:
    found = [client.search(question, PASSAGES, effort=effort) for question in labelled.questions]
    rankings = [[int(hit.source.path.removesuffix(".md")) for hit in hits] for hits in found]
    return rankings, [hits.weak_match for hits in found]


def ours(
    bench: Bench, labelled: LabelledSet, vectors: RealVectors, strangers: list[str]
) -> tuple[dict[str, Rankings], list[bool], list[bool]]:
    """Rankings, and the flags of questions from other sets and of those that were answered."""
    settings = Settings().embedded_in(bench.folder())
    with open_server(settings, "127.0.0.1", 0) as server, server.in_background():
        core = server.instance.core
        core.tenants.create(labelled.name)
        admin = Principal.unlimited(core.tenants.by_name(labelled.name))
        key = core.keys.create(admin, KeyRequest(roles=["admin"])).key
        with Client(server.url, key, timeout=900) as client:
            upload(client, labelled, vectors)
            fast, flags = ask(client, labelled, "fast")
            wrong = [client.search(question).weak_match for question in strangers]
            thorough, _ = ask(client, labelled, "thorough")
    judged = zip(flags, fast, labelled.answers, strict=True)
    answered = [flag for flag, ranking, answers in judged if answers & set(ranking[:5])]
    return {FAST: fast, THOROUGH: thorough}, wrong, answered


def measure(bench: Bench, name: str) -> tuple[dict[str, np.ndarray], float, float]:
    """Each method's nDCG by question, and the two shares of flags."""
    labelled, vectors = LabelledSet(bench, name), RealVectors(bench)
    strangers = []
    for other in (LabelledSet(bench, one).questions for one in SETS if one != name):
        held_out = other[1::2]
        strangers += held_out[:: max(1, len(held_out) // STRANGERS)][:STRANGERS]
    baselines = others(bench, labelled, vectors.of(labelled.passages[1]))
    rankings, wrong, answered = ours(bench, labelled, vectors, strangers)
    scores = {method: labelled.ndcg(found) for method, found in (baselines | rankings).items()}
    return scores, float(np.mean(wrong)), float(np.mean(answered))


def losses(bench: Bench, scores: dict[str, dict[str, np.ndarray]]) -> Table:
    sets = [LabelledSet(bench, name) for name in IN_FLOAT32]
    exact = [labelled.dense_alone(Variant.REFERENCE) for labelled in sets]
    rows = [["nDCG@10 in float32", *exact, np.mean(exact), *NO_TARGET]]
    for label, found in (
        ("Loss with this machine's variant", [scores[name][DENSE].mean() for name in IN_FLOAT32]),
        ("Loss with `int7`", [labelled.dense_alone(Variant.INT7) for labelled in sets]),
    ):
        lost = np.subtract(exact, found)
        figures = (f"{one:.4f}" for one in (*lost, lost.mean()))
        rows.append([label, *figures, *at_most(lost.mean(), 0.003)])
    return Table(["Dense alone", *IN_FLOAT32, "Mean", "Target", "Met"], rows)


def run(bench: Bench) -> Iterator[Block]:
    scores, wrong, answered = zip(*(measure(bench, name) for name in SETS), strict=True)
    rows, means = [], {}
    for method in scores[0]:
        each = [one[method].mean() for one in scores]
        halves = [np.mean([one[method][half::2].mean() for one in scores]) for half in (0, 1)]
        mean = means[method.replace("`", "")] = float(np.mean(each))
        target = at_least(mean, TARGETS[method]) if method in TARGETS else NO_TARGET
        rows.append([method, *each, *halves, mean, *target])
    yield Table(["nDCG@10", *SETS, "Fitted half", "Other half", "Mean", "Target", "Met"], rows)
    missed = {method: 1 - mean for method, mean in means.items()}
    yield Chart("What each method misses", {"1 minus nDCG@10, lower is better": missed})

    rows = []
    for label, shares, bound, limit in (
        ("Questions from the other sets", wrong, at_least, 80),
        ("Questions answered in the top 5", answered, at_most, 10),
    ):
        percent = 100 * np.array(shares)
        rows.append([label, *percent, percent.mean(), *bound(percent.mean(), limit, "%")])
    yield Table(["Flagged as a weak match, %", *SETS, "Mean", "Target", "Met"], rows)

    yield losses(bench, dict(zip(SETS, scores, strict=True)))
