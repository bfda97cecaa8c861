"""One export at a time: train, wait for the user's word if a model would be replaced, then install."""

import multiprocessing
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from textond.pipeline.errors import InputError
from textond.trainer.learning.options import Options
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.export import training
from textond.trainer.paint.export.config_file import ConfigFile, entries_of
from textond.trainer.paint.footage import COLLECTED, Footage
from textond.trainer.paint.project import Outdated, Project, save


class Exporter:
    """`job["phase"]` is idle, training, deciding, installing, installed or failed."""

    def __init__(self, project: Project, footage: Footage, changes: Changes, address: str | None) -> None:
        self._project, self._footage, self._changes, self._address = project, footage, changes, address
        self._lock = threading.RLock()
        self._process: BaseProcess | None = None
        self.job: dict[str, Any] = {"phase": "idle"}

    def config(self) -> ConfigFile:
        """The config as it is on disk now."""
        return ConfigFile(self._project.folder / self._project.manifest.config, self._project.setup.camera)

    def model(self) -> Path | None:
        """The model that the config gives the camera, if that file is there."""
        model = self.config().model()
        return model if model and model.is_file() else None

    def take_in_config(self) -> None:
        """Adopt the zones and rules that were edited in the config, so that an export does not undo them."""
        manifest = self._project.manifest
        setup, seen = self.config().merged_into(manifest.setup, manifest.in_config)
        if (setup, seen) != (manifest.setup, manifest.in_config):
            self._project.update(setup=setup, in_config=seen)

    def start(self, options: Options, with_footage: bool) -> None:
        """Begin to train."""
        with self._lock:
            if self.job["phase"] in ("training", "installing"):
                raise Outdated("an export is running already")
            self.take_in_config()
            footage = self._footage.paths() if with_footage and self._footage.points else []
            order = training.Order(self._project.folder, options, footage, self.model(), self._footage.points)
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe(duplex=False)
            self._process = context.Process(target=training.run, args=(order, theirs), daemon=True)
            self._process.start()
            theirs.close()
            self.job = {"preset": options.preset, "started": time.time()}
            self._note("training", stage="Starting", done=0, total=None)
            threading.Thread(target=self._follow, args=(self._process, ours), daemon=True).start()

    def cancel(self) -> None:
        """Stop a training, whose finished steps the next one reuses, or decline a new model."""
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.join()
                self._process = None
            if self.job["phase"] == "deciding":
                (self._project.folder / training.CANDIDATE).unlink(missing_ok=True)
            self.job = {}
            self._note("idle")

    def accept(self) -> None:
        """Install the new model in place of the old one, which is kept under another name."""
        with self._lock:
            if self.job["phase"] != "deciding":
                raise Outdated("there is no new model to install")
            self._installing(self._install_model)

    def update_config(self) -> None:
        """Write the zones and rules for the model that is installed."""
        from textond.pipeline.model.model_file import read_info, read_model_bytes

        with self._lock:
            if self.job["phase"] in ("training", "deciding") or not (model := self.model()):
                raise Outdated("finish an export first")
            self._check_rules(read_info(read_model_bytes(model)).classes)
            self._installing(lambda: self._write_config(model))

    def is_config_behind(self) -> bool:
        """Whether zones or rules have been edited since the config was written."""
        manifest = self._project.manifest
        return any(
            own != manifest.in_config.get(kind, {}) for kind, own in entries_of(manifest.setup).items()
        )

    def commands(self) -> dict[str, str | bool]:
        """What to type to run the camera, and whether that only plays recorded footage."""
        config, camera = self.config(), self._project.setup.camera
        flags = ["--config", str(config.path)]
        paths = [str(path) for path in self._footage.paths() if path != self._project.folder / COLLECTED]
        is_recorded = bool(paths) and not (config.has_source or self._address)
        source = paths if is_recorded else [] if config.has_source else ["CAMERA_ADDRESS"]
        return {
            "serve": shlex.join(["textond", "serve", *flags]),
            "send": shlex.join(["textond", "send", *flags, f"--camera={camera}", *source]),
            "is_recorded": is_recorded,
        }

    def _note(self, phase: str, **facts: Any) -> None:
        self.job = self.job | {"phase": phase, **facts}
        self._changes.announce()

    def _follow(self, process: BaseProcess, pipe: Connection) -> None:
        kind = "progress"
        with pipe:
            while kind == "progress":
                try:
                    kind, facts = pipe.recv()
                except (EOFError, OSError):
                    kind, facts = (
                        "failed",
                        {"error": "training ended early; memory may have run out, or see the terminal"},
                    )
                with self._lock:
                    if process is not self._process:
                        return
                    self._note({"progress": "training", "trained": "deciding"}.get(kind, kind), **facts)
                    if kind == "trained" and "comparison" not in facts:
                        self.accept()

    def _installing(self, step: Callable[[], None]) -> None:
        """After a failure, such as a full disk, a new model is still there to try again with."""
        before = self.job["phase"]
        self._note("installing", error=None)
        try:
            step()
            self._note("installed", **self._check())
        except (InputError, OSError) as error:
            self._note("deciding" if before == "deciding" else "failed", error=str(error))

    def _install_model(self) -> None:
        from textond.pipeline.model.model_file import identify, read_info

        candidate, path = self._project.folder / training.CANDIDATE, self.config().model_to_write()
        model = candidate.read_bytes()
        self._check_rules(read_info(model).classes)
        if path.exists() and (old := path.read_bytes()) != model:
            save(kept := path.with_suffix(f".{identify(old)}.model"), old)
            self.job = self.job | {"kept": str(kept)}
        save(path, model)
        self._write_config(path)
        candidate.unlink()
        # Until now, the checkpoint could have saved a retraining.
        (self._project.folder / training.CHECKPOINT).unlink(missing_ok=True)

    def _check_rules(self, classes: tuple[str, ...]) -> None:
        for rule in self._project.setup.rules:
            if missing := {*rule.classes, *rule.out_of}.difference(classes):
                raise InputError(
                    f"the model has no class {min(missing)!r} for the rule {rule.name!r}; train again"
                )

    def _write_config(self, model: Path) -> None:
        self.take_in_config()
        manifest = self._project.manifest
        self._project.update(
            in_config=self.config().save(manifest.setup, manifest.in_config, model, self._address)
        )

    def _check(self) -> dict[str, Any]:
        """The daemon's own opinion of the files. The trainer does not import it."""
        command = [
            sys.executable,
            "-Pm",
            "textond.daemon.cli.main",
            "check",
            "--config",
            str(self.config().path),
        ]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        return {"refusal": result.stderr.strip() if result.returncode else None}
