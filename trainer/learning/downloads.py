"""The pretrained weights that training downloads once. A camera host never does."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from textond.pipeline.arrays import F32
from textond.pipeline.errors import InputError, require_extra

_FILE = "model.safetensors"


class Weights(NamedTuple):
    """A safetensors file on the Hugging Face hub."""

    repository: str
    sha256: str

    def fetch(self) -> Path:
        """The checked file in the hub's cache, downloaded if it is not there."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            cached = try_to_load_from_cache(self.repository, _FILE)
            path = Path(cached if isinstance(cached, str) else hf_hub_download(self.repository, _FILE))
        except Exception as error:  # the hub passes on its HTTP client's errors as well as its own
            raise InputError(
                f"cannot download {self.repository} ({type(error).__name__}). On a machine with a network, "
                f"fetch https://huggingface.co/{self.repository}/resolve/main/{_FILE} and pass it with "
                "--weights FILE; or use --preset default without --footage, which needs no download"
            ) from error
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                raise InputError(
                    f"{path} is not the file of {self.repository} that textond knows (its checksum differs). "
                    "Delete it to download it again, or pass it with --weights FILE if you trust it"
                )
        return path

    def build(self, own_file: Path | None, write_graph: Callable[[dict[str, F32]], bytes]) -> bytes:
        """An ONNX graph from these weights, or from the user's file of the same shapes."""
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = own_file or self.fetch()
        try:
            return write_graph(load_file(path))
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise InputError(
                f"{path} does not hold the safetensors weights of {self.repository}: {error}"
            ) from error


def require_backbones(purpose: str) -> None:
    """Say what to install unless a backbone can be built and run."""
    require_extra("pretrained", purpose, "onnxruntime", "onnx", "safetensors", "huggingface_hub")
