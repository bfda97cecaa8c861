"""A training's progress on disk, so that it can go on after Ctrl-C or a crash."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from textond.pipeline.errors import ModelError
from textond.pipeline.host.atomic import replacing
from textond.pipeline.model import model_file
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture

log = logging.getLogger(__name__)


class Checkpoint:
    """Named results of finished steps. They count only for the very same pictures and options."""

    def __init__(self, path: Path | None, options: Options, pictures: Iterable[Picture]) -> None:
        digest = hashlib.sha256(repr(options).encode())
        for file in filter(None, (options.backbone, options.weights)):
            digest.update(file.read_bytes())
        for picture in pictures:
            digest.update(picture.bgr.tobytes())
            digest.update(picture.labels.tobytes())
            digest.update(repr(picture.mass).encode())
        self._path = path
        self.steps: dict[str, Any] = {"training": digest.hexdigest()}
        if path and path.exists():
            try:
                saved = model_file.unseal(model_file.read_model_bytes(path))
            except ModelError:
                saved = {}
            if saved.get("training") == self.steps["training"]:
                log.info("Resuming from %s.", path)
                self.steps = saved
            else:
                log.info("Starting afresh: %s is damaged, or from other pictures or options.", path)

    def save(self, **steps: object) -> None:
        """Add finished steps, and write the file."""
        self.steps |= steps
        if self._path:
            with replacing(self._path, durable=False) as file:
                file.write(model_file.seal(self.steps))
