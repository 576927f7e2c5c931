"""Runs a prepared model on ONNX Runtime, without torch."""

from pathlib import Path

import numpy as np
import onnxruntime

from kartoteka_core.encoder.base import Encoder, Vectors
from kartoteka_core.encoder.machine import busy_threads, usable_cores
from kartoteka_core.encoder.manifest import Manifest
from kartoteka_core.encoder.vocabulary import Vocabulary

GRAPH_FILE = "model.onnx"


def open_session(folder: Path, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Or a second thread would go on spinning after each text, on a core that the server needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # The graph is written with its operators already fused.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    return onnxruntime.InferenceSession(
        folder / GRAPH_FILE, options, providers=["CPUExecutionProvider"]
    )


class PreparedEncoder(Encoder):
    """Each text runs alone: nothing is padded, and its vector depends on no other text."""

    def __init__(self, name: str, folder: Path, manifest: Manifest) -> None:
        self._folder, self._cores = folder, usable_cores()
        super().__init__(name, manifest.dimensions, workers=self._cores, batch_size=1)
        self._manifest = manifest
        self._vocabulary = Vocabulary(folder)
        self._session = self._wide_session = open_session(folder)

    def widen(self) -> None:
        if self._wide_session is self._session and self._cores > 1:
            self._wide_session = open_session(self._folder, threads=2)

    def _embed(self, texts: list[str], *, query: bool) -> Vectors:
        [text] = texts
        prompt = self._manifest.query_prompt if query else self._manifest.passage_prompt
        tokens = self._vocabulary.tokens(prompt + text, self._manifest.max_tokens)
        # Two threads take two thirds of the time on two cores, and twice the time on one.
        session = self._wide_session if busy_threads() < self._cores else self._session
        vectors: Vectors = session.run(None, {"tokens": np.array([tokens], np.int64)})[0]
        return vectors
