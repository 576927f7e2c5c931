"""Preparing models, on a tiny one of the default's architecture that is made on the spot."""

import logging
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kartoteka_core.encoder import load_encoder
from kartoteka_core.encoder.loading import prepared_folder
from kartoteka_core.encoder.manifest import Manifest, Variant
from kartoteka_core.encoder.prepare import prepare
from kartoteka_core.encoder.writer import quantised
from kartoteka_core.errors import Unavailable
from kartoteka_core.settings import Settings

TEXTS = ["Wniosek składa się w kadrach.", "Keys are handed back on the last day. " * 6]


def save_model(folder, pooling="cls", prompts=None):
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
    from transformers import ModernBertConfig, ModernBertModel, PreTrainedTokenizerFast

    words = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ie", "<s>", "</s>", "<pad>"]
    vocabulary = {word: id for id, word in enumerate(words)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("i", "e")], ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(r"\s*\S+|\s+"), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 257), ("</s>", 258)]
    )
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    torch.manual_seed(0)
    network = ModernBertModel(
        ModernBertConfig(
            vocab_size=len(words),
            hidden_size=64,
            intermediate_size=96,
            num_attention_heads=2,
            num_hidden_layers=6,
            local_attention=16,
            max_position_embeddings=300,
            hidden_activation="silu",
            initializer_range=0.15,  # large enough for every layer to matter
            pad_token_id=259,
        )
    )
    network.save_pretrained(folder)
    modules = [Transformer(str(folder)), Pooling(64, pooling)]
    model = SentenceTransformer(modules=modules, prompts=prompts, device="cpu")
    model.save(str(folder), create_model_card=False)
    return model


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


@pytest.fixture
def name(tmp_path):
    return str(tmp_path / "model")


def prepared_here(name, cache):
    """Prepare in this process, which has imported torch already."""
    folder = prepared_folder(name, cache)
    prepare(name, folder)
    return load_encoder(name, cache), Manifest.read(folder)


def lowest_cosine(vectors, model, texts):
    return (vectors * model.encode(texts, prompt="", normalize_embeddings=True)).sum(axis=1).min()


@pytest.mark.parametrize("pooling", ["cls", "mean"])
@pytest.mark.parametrize("passage_key", ["document", "passage"])
def test_a_models_own_prompts_and_pooling_are_used(name, tmp_path, pooling, passage_key):
    model = save_model(name, pooling, {"query": "Ask: ", passage_key: "Read this: "})

    encoder, manifest = prepared_here(name, tmp_path)

    query, passages = encoder.encode_query(TEXTS[0]), encoder.encode_passages(TEXTS)
    assert (manifest.variant is Variant.REFERENCE) == (pooling == "mean")
    assert lowest_cosine(query, model, ["Ask: " + TEXTS[0]]) > 0.995
    assert lowest_cosine(passages, model, ["Read this: " + text for text in TEXTS]) > 0.995
    assert query @ passages[0] < 0.99


@pytest.mark.parametrize(
    ("demanded", "variant"), [(0.99995, Variant.FLOAT32), (2, Variant.REFERENCE)]
)
def test_a_variant_that_fails_the_check_gives_way_to_a_more_exact_one(
    name, tmp_path, monkeypatch, demanded, variant
):
    model = save_model(name)
    monkeypatch.setattr("kartoteka_core.encoder.conversion.MIN_COSINE", demanded)

    encoder, manifest = prepared_here(name, tmp_path)

    assert manifest.variant is variant
    assert list(manifest.cosines) in (["int8", "float32"], ["int7", "float32"])
    assert lowest_cosine(encoder.encode_passages(TEXTS), model, TEXTS) > 0.9999


def test_the_variant_for_processors_without_vnni_agrees_too(name, tmp_path, monkeypatch):
    model = save_model(name)
    monkeypatch.setattr("kartoteka_core.encoder.conversion.variants", lambda: [Variant.INT7])

    encoder, manifest = prepared_here(name, tmp_path)

    assert manifest.variant is Variant.INT7
    assert lowest_cosine(encoder.encode_passages(TEXTS), model, TEXTS) > 0.995


def test_a_killed_preparation_is_redone_once_for_all_who_wait(name, tmp_path, caplog):
    model = save_model(name)
    folder = prepared_folder(name, tmp_path)
    with subprocess.Popen([sys.executable, "-m", prepare.__module__, name, folder]) as first:
        while first.poll() is None and not any(folder.parent.glob("*.draft/*")):
            time.sleep(0.005)
        first.kill()
    assert not folder.exists()

    with caplog.at_level(logging.INFO, "kartoteka_core"), ThreadPoolExecutor() as callers:
        [encoder] = set(callers.map(load_encoder, [name] * 3, [tmp_path] * 3))

    assert lowest_cosine(encoder.encode_passages(TEXTS), model, TEXTS) > 0.995
    assert len(caplog.messages) == 1 and "happens once" in caplog.text
    assert not list(folder.parent.glob("*.draft"))


def test_another_model_in_the_same_folder_or_another_processor_is_prepared_anew(
    name, tmp_path, monkeypatch
):
    save_model(name)
    folders = {prepared_folder(name, tmp_path), prepared_folder(name, tmp_path)}
    save_model(name, "mean")
    folders.add(prepared_folder(name, tmp_path))
    monkeypatch.setattr("platform.machine", lambda: "another")
    folders.add(prepared_folder(name, tmp_path))

    assert len(folders) == 3


def test_a_missing_model_is_named_with_the_cause(name, tmp_path):
    with pytest.raises(Unavailable, match="not found") as refusal:
        load_encoder(name, tmp_path)

    assert repr(name) in str(refusal.value)
    assert not prepared_folder(name, tmp_path).exists()


def test_a_damaged_cache_says_how_to_mend_it(name, tmp_path):
    save_model(name)
    folder = prepared_folder(name, tmp_path)
    prepare(name, folder)
    (folder / "model.onnx").write_bytes(b"cut short")

    with pytest.raises(Unavailable, match="Delete .* to prepare it again"):
        load_encoder(name, tmp_path)

    shutil.rmtree(folder)
    assert prepared_here(name, tmp_path)[0].dimensions == 64


def test_a_model_of_another_architecture_works_by_its_hub_name():
    encoder = load_encoder("sentence-transformers/all-MiniLM-L6-v2", Settings().cache)

    passages = encoder.encode_passages(
        ["The canteen opens at noon."] * 9 + [TEXTS[1] * 50, "\ud83d"]
    )

    assert np.linalg.norm(passages, axis=1) == pytest.approx(np.ones(11), abs=1e-5)
    assert np.argmax(passages @ encoder.encode_query("When do I return my key?")) == 9


@given(arrays(np.float32, (3, 8), elements=st.floats(-100, 100, width=32)))
def test_no_bytes_overflow_a_pair_of_weights_that_were_quantised_in_pairs(weights):
    whole, scales = quantised(weights, in_pairs=True)

    pairs = whole.astype(int).reshape(-1, 2)
    worst = max(np.maximum(sign * pairs, 0).sum(axis=1).max() for sign in (1, -1))
    assert 255 * worst < 2**15
    assert (np.abs(whole * scales - weights) <= 0.501 * scales).all()
