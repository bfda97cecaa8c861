"""An open project with all that works on it, and the state that the page draws itself from."""

import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from textond.pipeline.errors import InputError
from textond.pipeline.media.footage import Moment
from textond.trainer.learning.options import PRESETS, Options, choose_options
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.collecting import collect_frames
from textond.trainer.paint.export.exporter import Exporter
from textond.trainer.paint.export.served_model import ServedModel
from textond.trainer.paint.footage import Footage, TimelinePoint, coarse_to_fine
from textond.trainer.paint.project import Project
from textond.trainer.paint.teacher.live import LiveTeacher

_WORKING_SIZE = 640  # of the live prediction: between the sizes that `best` picks from
_LEAST_SURE = 4  # frames on offer


@dataclass(frozen=True)
class Training:
    """What the command line says about every training, live or exported."""

    overrides: dict[str, str] = field(default_factory=dict)
    backbone: Path | None = None
    weights: Path | None = None

    def options(self, preset: str, with_footage: bool = True) -> Options:
        """The user's network is the teacher's, so it goes only to a preset that will use it as that."""
        plain = choose_options(preset, 0, self.overrides)
        if plain.network or not (plain.teacher or with_footage):
            return plain
        return choose_options(preset, 0, self.overrides, self.backbone, self.weights)


class Session:
    """Call `start`, and at the end `close`."""

    def __init__(
        self, project: Project, changes: Changes, training: Training, address: str | None = None
    ) -> None:
        """`address` is that of a camera to collect frames from."""
        self.project, self.changes, self.training, self._address = project, changes, training, address
        # By this, a page tells its project from another that is later opened on the same port.
        self.key = f"{zlib.crc32(bytes(project.folder)):08x}"
        options = training.options("best").fitted(working_size=_WORKING_SIZE)
        self.footage = Footage(project, changes, options.working_size)
        self.teacher = LiveTeacher(project, self.footage, changes, options)
        self.exporter = Exporter(project, self.footage, changes, address)
        self._served: tuple[object, ServedModel] | None = None
        self._loading = threading.Lock()

    def start(self) -> None:
        """Start the background work."""
        self.exporter.take_in_config()
        self.changes.keep_up("Reading the footage failed", self.footage.survey)
        self.teacher.start()
        if self._address:
            arguments = self._address, self.project.folder, self.footage, self.changes
            threading.Thread(target=collect_frames, args=arguments, daemon=True).start()

    def close(self) -> None:
        """Stop it. Nothing is left to save."""
        self.exporter.cancel()
        if self._served:
            self._served[1].close()
        self.changes.close()

    def points(self) -> list[TimelinePoint]:
        """The timeline's. A project without footage has its own frames there."""
        frames = self.project.manifest.frames.items()
        return self.footage.points or [
            TimelinePoint(frame, Moment(self.project.picture_path(frame)), caption, None)
            for frame, caption in frames
        ]

    def served_model(self) -> ServedModel:
        """The model that the config gives the camera."""
        from textond.pipeline.segmenter import Segmenter

        if not (path := self.exporter.model()):
            raise InputError("no model has been exported yet")
        classes = self.project.setup.classes
        key = path, path.stat().st_mtime_ns, [(each.name, each.values) for each in classes]
        with self._loading:
            if not self._served or self._served[0] != key:
                if self._served:
                    self._served[1].close()
                self._served = key, ServedModel(Segmenter.load(path), classes, self.footage, self.changes)
            return self._served[1]

    def timeline(self, from_model: bool) -> dict[str, Any]:
        """By the live teacher, or by the exported model."""
        from textond.trainer.paint.timeline import timeline

        points, manifest = self.points(), self.project.manifest
        if from_model:
            self.served_model().ask_for(points[index].id for index in coarse_to_fine(len(points)))
        labellings = dict((self.served_model() if from_model else self.teacher).labellings)
        setup = manifest.setup
        return timeline(points, labellings, setup) | {
            "total": len(points),
            "setup": setup.model_dump(mode="json"),
        }

    def state(self) -> dict[str, Any]:
        """As JSON. The revision is read first, so that a change meanwhile brings the page back for more."""
        revision, project, footage = self.changes.revision, self.project, self.footage
        manifest, painted, labellings = project.manifest, project.painted(), dict(self.teacher.labellings)

        def describe(frame: str) -> dict[str, Any]:
            mask, labelling = painted.get(frame), labellings.get(frame)
            return {
                "id": frame,
                "caption": manifest.frames.get(frame) or footage.caption(frame),
                "strokes": mask and mask.checksum,
                "values": sorted(mask.values) if mask else [],
                "generation": labelling and labelling.generation,
                "warning": labelling and labelling.warning,
            }

        generation = self.teacher.generation
        return {
            "revision": revision,
            "key": self.key,
            "folder": str(project.folder),
            "setup": manifest.setup.model_dump(mode="json"),
            "setup_tag": project.setup_tag,
            "next_value": manifest.next_value,
            "history": project.history,
            "frames": [describe(frame) for frame in manifest.frames],
            "least_sure": [describe(frame) for frame in self.teacher.least_sure(_LEAST_SURE)],
            "footage": {
                "files": len(footage.files),
                "reading": footage.is_reading,
                "read": len(footage.points),
                "total": footage.to_read,
                "camera": self._address is not None,
            },
            "teacher": {
                "status": self.teacher.status,
                "backlog": self.teacher.backlog,
                "generation": generation,
                "labelled": sum(each.generation == generation for each in labellings.values()),
            },
            "served": len(self._served[1].labellings) if self._served else 0,
            "export": self._export_state(),
            "problems": list(self.changes.problems.values()),
        }

    def _export_state(self) -> dict[str, Any]:
        exporter = self.exporter
        state = {"job": exporter.job, "presets": list(PRESETS), "config_behind": exporter.is_config_behind()}
        # The config may be half edited. An export says what is wrong with it.
        with suppress(InputError, OSError):
            if model := exporter.model():
                files = {
                    "model": str(model),
                    "stamp": model.stat().st_mtime,
                    "config": str(exporter.config().path),
                }
                return state | {"installed": files | exporter.commands()}
        return state | {"installed": None}
