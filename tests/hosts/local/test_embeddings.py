import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import hf_hub_download

from optimizer.core.errors import InputError
from optimizer.hosts.local.embeddings import MODEL, REVISION, Embedder, model_identity

LOAD = """
import sys
from optimizer.core.errors import InputError
from optimizer.hosts.local.embeddings import Embedder
try:
    Embedder(None)
except InputError as error:
    sys.exit(str(error))
"""


@pytest.fixture(scope="module")
def embedder():
    return Embedder(None)


@pytest.fixture
def refusing_hub():
    """Its address, and the paths that it was asked for."""
    asked = []

    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def load_in_a_new_process(**variables):
    environment = {**os.environ, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", **variables}
    return subprocess.run(
        [sys.executable, "-c", LOAD], env=environment, capture_output=True, encoding="utf-8"
    )


def test_like_texts_are_close(embedder):
    car, automobile, soup = map(embedder.embed, ("fix my car", "repair the automobile", "pea soup"))
    assert car @ car == pytest.approx(1, abs=1e-5)
    assert car @ automobile > 0.5 > car @ soup


def test_common_words_are_less_rare(embedder):
    assert embedder.rarity("the") < embedder.rarity("bank") < embedder.rarity("kubectl") == 1


def test_a_warm_load_asks_the_hub_nothing(embedder, refusing_hub):
    address, asked = refusing_hub
    assert load_in_a_new_process(HF_ENDPOINT=address).returncode == 0
    assert asked == []


@pytest.mark.parametrize("offline", ["0", "1"])
def test_says_how_to_get_a_model_that_cannot_be_downloaded(tmp_path, refusing_hub, offline):
    finished = load_in_a_new_process(
        HF_ENDPOINT=refusing_hub[0], HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE=offline
    )
    [message] = finished.stderr.splitlines()
    assert MODEL in message
    assert "--local-model DIR" in message


def test_reads_a_folder_and_knows_it_by_its_contents(embedder, tmp_path):
    (tmp_path / "model.onnx").symlink_to(
        hf_hub_download(MODEL, "onnx/model.onnx", revision=REVISION)
    )
    with pytest.raises(InputError, match=r"tokenizer\.json is not there"):
        Embedder(tmp_path)
    tokenizer = hf_hub_download(MODEL, "tokenizer.json", revision=REVISION)
    (tmp_path / "tokenizer.json").symlink_to(tokenizer)
    assert (Embedder(tmp_path).embed("ledger") == embedder.embed("ledger")).all()

    identity = model_identity(tmp_path)
    (tmp_path / "model.onnx").unlink()
    (tmp_path / "model.onnx").write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    assert model_identity(tmp_path) != identity
    with pytest.raises(InputError, match="cannot be loaded"):
        Embedder(tmp_path)
