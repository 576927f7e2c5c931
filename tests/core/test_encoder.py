"""The default model, as it is prepared in the user's cache."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kartoteka_core.encoder import Encoder, load_encoder
from kartoteka_core.encoder.base import MAX_TOKENS
from kartoteka_core.encoder.loading import prepared_folder
from kartoteka_core.encoder.machine import usable_cores
from kartoteka_core.encoder.manifest import Manifest, Variant
from kartoteka_core.encoder.vocabulary import Vocabulary
from kartoteka_core.errors import Unavailable
from kartoteka_core.settings import DEFAULT_EMBEDDER, Settings

PASSAGES = [
    "Hasło do poczty zmienia się co 90 dni w portalu pracownika.",
    "Parcels heavier than 30 kg go by freight, and the warehouse books the truck.",
    "Zwolnienie lekarskie zgłoś przełożonemu pierwszego dnia nieobecności.",
]


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(DEFAULT_EMBEDDER, Settings().cache)


@pytest.fixture(scope="module")
def folder(encoder):
    folder = prepared_folder(encoder.name, Settings().cache)
    if Manifest.read(folder).variant is Variant.REFERENCE:
        import torch

        assert torch.cuda.is_available(), "no variant of the default model passed its check"
        pytest.skip("the model runs on a GPU here")
    return folder


@pytest.fixture(scope="module")
def reference():
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(DEFAULT_EMBEDDER, model_kwargs={"dtype": torch.float32})
    model.max_seq_length = MAX_TOKENS
    return model


@pytest.fixture(scope="module")
def vocabulary(folder):
    return Vocabulary(folder)


def test_a_vector_is_the_same_however_busy_the_machine_is(encoder, monkeypatch):
    encoder.widen()
    found = []
    for busy in (1, 1000):
        monkeypatch.setattr("kartoteka_core.encoder.prepared.busy_threads", lambda busy=busy: busy)
        found.append([encoder.encode_query(text) for text in (*PASSAGES, " ".join(PASSAGES * 20))])

    assert np.array_equal(*found)


def test_a_question_finds_its_passage_in_either_language(encoder):
    passages = encoder.encode_passages(PASSAGES)
    questions = ["How often must I change my password?", "jak wysłać ciężką paczkę", "I am ill"]

    assert [np.argmax(passages @ encoder.encode_query(q)) for q in questions] == [0, 1, 2]


def test_vectors_agree_with_sentence_transformers(encoder, reference):
    texts = [*PASSAGES, "a", " ".join(PASSAGES * 5), " ".join(PASSAGES * 30)]

    cosines = (encoder.encode_passages(texts) * reference.encode(texts, batch_size=1)).sum(axis=1)

    assert cosines.min() >= 0.995


def test_vectors_of_real_documents_agree_too(encoder, reference, shared_data):
    files = sorted((shared_data / "corpora").rglob("*.md"))
    texts = [file.read_text()[:800] for file in files[:: len(files) // 12]]

    cosines = (encoder.encode_passages(texts) * reference.encode(texts, batch_size=1)).sum(axis=1)

    assert cosines.min() >= 0.995


@given(st.text(st.sampled_from("aąbcćeęłnńoósśzżźAŁŻ'019 \n\t.,-/#|„”–€😀"), max_size=200))
def test_text_is_split_as_the_models_own_tokenizer_splits_it(vocabulary, reference, text):
    assert vocabulary.tokens(text, MAX_TOKENS) == reference.tokenizer(text)["input_ids"]


def test_a_control_tokens_name_stays_text(vocabulary):
    first, *body, last = vocabulary.tokens("<|startoftext|> hello <|return|>", MAX_TOKENS)

    assert first not in body and last not in body


@given(st.text(st.characters(), max_size=30))
@example("")
@example("\x00\x01\x7f \ud83d \U0010ffff")
@example(" " * 100_000)
@example("x" * 100_000)
def test_any_text_gets_a_unit_vector(encoder, text):
    vector = encoder.encode_query(text)

    assert (vector.shape, vector.dtype) == ((encoder.dimensions,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_no_passages_give_an_empty_table(encoder):
    assert encoder.encode_passages([]).shape == (0, 384)


def test_text_past_the_limit_is_not_read(encoder):
    start = "word " * MAX_TOKENS

    one, other = encoder.encode_passages([start + "apples", start + "trains " * 1_000_000])

    assert np.array_equal(one, other)


def test_a_vector_depends_on_no_other_text_or_caller(encoder, folder):
    alone = np.vstack([encoder.encode_passages([text]) for text in PASSAGES])

    with ThreadPoolExecutor(4) as callers:
        calls = [[f"Another text, number {n}.", *PASSAGES] for n in range(8)]
        together = list(callers.map(encoder.encode_passages, calls))

    assert all(np.array_equal(vectors[1:], alone) for vectors in together)


def test_a_process_loads_a_model_once(encoder):
    assert load_encoder(DEFAULT_EMBEDDER, Settings().cache) is encoder


def test_a_prepared_model_needs_no_torch_and_no_network(folder):
    program = """
import os, sys
def refuse(event, _):
    assert not event.startswith(("socket.", "subprocess.")), event
sys.addaudithook(refuse)
from kartoteka_core.encoder import load_encoder
from kartoteka_core.settings import DEFAULT_EMBEDDER, Settings
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
load_encoder(DEFAULT_EMBEDDER, Settings().cache).encode_query("a private question")
print(sorted({"torch", "transformers", "huggingface_hub"} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=False
    )

    assert (done.stdout, done.stderr) == ("[]\n", "")


class Scripted(Encoder):
    """Records its batches, and holds those that say "slow" until it is told to go on."""

    def __init__(self, workers):
        super().__init__("scripted", 2, workers=workers, batch_size=2)
        self.batches = []
        self.held = threading.Semaphore(0)
        self.go_on = threading.Semaphore(0)

    def _embed(self, texts, *, query):
        self.batches.append(texts)
        if "slow" in texts:
            self.held.release()
            assert self.go_on.acquire(timeout=30)
        return np.array([[np.nan if text == "nan" else 1, 1] for text in texts], np.float32)


def test_a_big_call_takes_every_worker_yet_a_query_and_a_memory_do_not_wait():
    encoder = Scripted(workers=3)
    with ThreadPoolExecutor() as callers:
        ingest = callers.submit(encoder.encode_passages, ["slow"] * 100)
        assert all(encoder.held.acquire(timeout=30) for _ in range(3))

        encoder.encode_query("query")
        encoder.encode_passages(["memory"])

        assert not ingest.done()
        encoder.go_on.release(50)
        assert ingest.result().shape == (100, 2)


def test_a_small_call_overtakes_a_big_one_and_shares_no_batch_with_it():
    encoder = Scripted(workers=1)
    with ThreadPoolExecutor() as callers:
        big = callers.submit(encoder.encode_passages, ["slow"] * 1001)
        assert encoder.held.acquire(timeout=30)
        small = callers.submit(encoder.encode_passages, ["note"] * 3)
        for _ in range(400):
            if not wait([small], timeout=0.02).done:
                encoder.go_on.release()

        assert small.done() and not big.done()
        encoder.go_on.release(501)

    assert all(len(set(batch)) == 1 for batch in encoder.batches)


def test_a_broken_vector_is_an_error_and_not_a_result():
    with pytest.raises(Unavailable, match="'scripted' gave a zero or non-finite vector"):
        Scripted(workers=1).encode_passages(["fine", "fine", "nan"])


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu.max": "900000000 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_containers_quota_limits_the_workers(tmp_path, files, limited):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)

    assert usable_cores(tmp_path) == (1 if limited else unlimited)
