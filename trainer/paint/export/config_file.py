"""The camera's table in textond.toml. Everything else in that file, comments included, stays as it is."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import TOMLKitError

from textond.pipeline.errors import InputError
from textond.pipeline.host.atomic import replacing
from textond.trainer.datasets.formats.painted import Setup

Entries = dict[str, dict[str, Any]]  # under "zones" and "rules", each one's value in the file by its name
_HEADING = "# Written by `trainer paint`, which keeps your edits and comments. `textond check` checks it.\n"


def entries_of(setup: Setup) -> Entries:
    """The zones and rules as the config states them."""
    return {
        "zones": {zone.name: [list(corner) for corner in zone.corners] for zone in setup.zones},
        "rules": {
            rule.name: rule.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
            for rule in setup.rules
        },
    }


class ConfigFile:
    """The file as it is now, or a new one. Nothing is written until `save`."""

    def __init__(self, path: Path, camera: str) -> None:
        self.path, self._camera, self.is_new = path, camera, not path.exists()
        try:
            self._text = _HEADING if self.is_new else path.read_bytes().decode("utf-8-sig")
            self._values = tomllib.loads(self._text)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not valid TOML, so it is left alone: {error}") from None
        self.cameras = self._table_in(self._values, "cameras")
        self._own = self._table_in(self.cameras, camera)

    @property
    def has_source(self) -> bool:
        """Whether the file says where the camera's frames come from."""
        return "source" in self._own

    def model(self, camera: str | None = None) -> Path | None:
        """The model that the file gives this camera, or another."""
        name = self._table_in(self.cameras, camera or self._camera).get("model", self._values.get("model"))
        return self.path.parent / Path(name).expanduser() if isinstance(name, str) else None

    def model_to_write(self) -> Path:
        """The camera's model if it lies beside the config and is no other camera's; else a free name."""
        own, taken = self.model(), {self.model(name) for name in self.cameras if name != self._camera}
        if own and "model" in self._own and own.parent == self.path.parent and own not in taken:
            return own
        stem = re.sub(r"[^\w-]+", "_", self._camera)
        names = (self.path.with_name(f"{stem}{f'-{n}' if n > 1 else ''}.model") for n in count(1))
        return next(path for path in names if not path.exists() and path not in taken)

    def entries(self) -> Entries:
        """The camera's zones and rules in the file."""
        return {kind: self._table_in(self._own, kind) for kind in ("zones", "rules")}

    def merged_into(self, setup: Setup, last_seen: Entries) -> tuple[Setup, Entries]:
        """The setup with the edits made in the file since it held `last_seen`, and what it has now seen.

        An entry that does not fit, as a rule on a class that is not painted yet, stays in the file alone.
        """
        seen = {kind: dict(last_seen.get(kind, {})) for kind in ("zones", "rules")}
        now = self.entries()
        edits = [(kind, name, value) for kind in now for name, value in now[kind].items()]
        edits += [
            (kind, name, None) for kind in reversed(now) for name in seen[kind] if name not in now[kind]
        ]
        if self._camera not in self.cameras:  # a file that was deleted is no wish to lose every zone
            return setup, {}
        for kind, name, value in edits:
            if seen[kind].get(name) == value:
                continue
            with suppress(ValidationError, TypeError):
                kept = [each for each in getattr(setup, kind) if each.name != name]
                if value is not None:
                    kept.append({"name": name, **({"corners": value} if kind == "zones" else value)})
                setup = Setup.model_validate(dict(setup) | {kind: kept})
                seen[kind][name] = value
        return setup, {
            kind: {name: value for name, value in own.items() if value} for kind, own in seen.items()
        }

    def save(self, setup: Setup, last_seen: Entries, model: Path, source: str | None) -> Entries:
        """Write the model's name, and what has changed in the zones and rules. Returns them as now seen."""
        wanted, in_file = entries_of(setup), self.entries()

        def edit(document: Any, new_table: Callable[[str], object]) -> None:
            def table(*keys: str) -> Any:
                parent = document
                for key in ("cameras", self._camera, *keys):
                    if key not in parent:
                        parent[key] = new_table(key)
                    parent = parent[key]
                return parent

            if "model" not in self._values:
                document["model"] = model.name
            if self.model() != model:
                table()["model"] = model.name
            if source and self.is_new:
                table()["source"] = source
            for kind, entries in wanted.items():
                for name in last_seen.get(kind, {}).keys() & in_file[kind].keys() - entries.keys():
                    del table(kind)[name]
            for name, corners in wanted["zones"].items():
                if in_file["zones"].get(name) != corners:
                    table("zones")[name] = corners
            for name, rule in wanted["rules"].items():
                _update(table("rules", name), rule)

        self._write(self._edited(edit), is_private=bool(source))
        return wanted

    def _edited(self, edit: Callable[[Any, Callable[[str], object]], None]) -> str:
        """The text after an edit, with new tables under headings, or else inline.

        Below dotted keys, tomlkit writes a heading with the wrong path. So each text is read back, and must
        say what the same edit makes of plain dictionaries.
        """
        edit(meant := tomllib.loads(self._text), lambda _: {})
        for new_table in (_headed_table, lambda _: tomlkit.inline_table()):
            with suppress(TOMLKitError, ValueError):
                edit(document := tomlkit.parse(self._text), new_table)
                if _without_empty(tomllib.loads(text := tomlkit.dumps(document))) == _without_empty(meant):
                    return text
        raise InputError(
            f"{self.path} cannot be updated as it is written; give the camera a [heading] of its own"
        )

    def _write(self, text: str, *, is_private: bool) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path.resolve()) as file:
            if not self.is_new:  # it may hold passwords, and the daemon's user must still read it
                status = self.path.stat()
                os.fchmod(file.fileno(), status.st_mode)
                with suppress(PermissionError):
                    os.fchown(file.fileno(), -1, status.st_gid)
                    os.fchown(file.fileno(), status.st_uid, -1)
            elif is_private:  # a camera's address may hold its password
                os.fchmod(file.fileno(), 0o600)
            file.write(text.encode())

    def _table_in(self, parent: Mapping[str, Any], key: str) -> dict[str, Any]:
        if not isinstance(table := parent.get(key, {}), dict):
            raise InputError(f"{self.path}: {key} should be a table, so the file is left alone")
        return table


def _headed_table(key: str) -> object:
    return tomlkit.table(is_super_table=key in ("cameras", "rules"))


def _without_empty(value: object) -> object:
    """A table of dotted keys is gone with its last key."""
    if not isinstance(value, dict):
        return value
    return {key: own for key, each in value.items() if (own := _without_empty(each)) != {}}


def _update(table: Any, values: Mapping[str, Any]) -> None:
    """Key by key, so that the comments beside the others stay."""
    for key in set(table) - values.keys():
        del table[key]
    for key, value in values.items():
        if table.get(key) != value:
            table[key] = value
