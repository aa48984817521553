"""Sentence embeddings from all-MiniLM-L6-v2, on onnxruntime."""

import hashlib
import math
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from optimizer.core.errors import InputError

MODEL = "Xenova/all-MiniLM-L6-v2"
# A fixed commit keeps the calibration true.
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DIMENSIONS = 384

_FILES = ("tokenizer.json", "onnx/model.onnx")
_MAX_TOKENS = 384
_MAX_THREADS = 4
_FIRST_WORD_ID = 1_996
_UNKNOWN_WORD_RANK = 38_000
_HOW_TO_GET_IT = (
    f"Where there is a network, run `hf download {MODEL} {' '.join(_FILES)} --local-dir DIR`, "
    "copy DIR to this machine and pass --local-model DIR."
)

Vector = NDArray[np.float32]


def model_identity(folder: Path | None) -> str:
    """What tells one model from another, without loading or downloading it."""
    if folder is None:
        return f"{MODEL}@{REVISION}"
    digests = []
    for path in _files_in(folder):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return " ".join(digests)


class Embedder:
    """The loaded model: from `folder`, or else from Hugging Face's cache, filled on first use."""

    def __init__(self, folder: Path | None) -> None:
        tokenizer_file, model_file = _download() if folder is None else _files_in(folder)
        # Unless told before it is imported, onnxruntime reports its use over the network.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = min(os.cpu_count() or 1, _MAX_THREADS)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._vectors: dict[str, Vector] = {}
        try:
            tokenizer = Tokenizer.from_file(str(tokenizer_file))
            tokenizer.padding = None
            tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(
                str(model_file), options, providers=["CPUExecutionProvider"]
            )
            shape = self.embed("").shape
        except Exception as error:  # the two libraries' errors have no narrower base
            raise InputError(
                f"{tokenizer_file.parent}: the model cannot be loaded ({error}). {_HOW_TO_GET_IT}"
            ) from error
        if shape != (DIMENSIONS,):
            raise InputError(f"{model_file}: this is not {MODEL}. {_HOW_TO_GET_IT}")

    def embed(self, text: str) -> Vector:
        """A unit vector. Each text runs alone: in a batch, padding would change its last bits."""
        if text not in self._vectors:
            # The tokenizer refuses lone surrogates, which JSON can hold.
            ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids])
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            mean = self._session.run(None, inputs)[0][0].mean(axis=0)
            self._vectors[text] = mean / np.linalg.norm(mean)
        return self._vectors[text]

    def rarity(self, word: str) -> float:
        """From 0.2 for "the" to 1 for an unknown word. The vocabulary is in order of frequency."""
        token = self._tokenizer.token_to_id(word)
        rank = _UNKNOWN_WORD_RANK if token is None else max(token - _FIRST_WORD_ID, 0)
        return math.log(rank + 12) / math.log(_UNKNOWN_WORD_RANK + 12)


def _files_in(folder: Path) -> list[Path]:
    paths = []
    for name in _FILES:
        places = (folder / name, folder / Path(name).name)
        found = next((path for path in places if path.is_file()), None)
        if found is None:
            raise InputError(f"{folder}: the model's {name} is not there. {_HOW_TO_GET_IT}")
        paths.append(found)
    return paths


def _download() -> list[Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A download makes a request even for a file that it has.
    cached = [try_to_load_from_cache(MODEL, name, revision=REVISION) for name in _FILES]
    if all(isinstance(path, str) for path in cached):
        return [Path(str(path)) for path in cached]
    try:
        return [Path(hf_hub_download(MODEL, name, revision=REVISION)) for name in _FILES]
    except Exception as error:  # the hub lets its HTTP library's errors through as they are
        raise InputError(
            f"The local host needs the model {MODEL} (90 MB), which is not in the cache and could "
            f"not be downloaded from Hugging Face ({type(error).__name__}). Try again online. "
            f"{_HOW_TO_GET_IT}"
        ) from error
