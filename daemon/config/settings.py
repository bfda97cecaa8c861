"""A config together with the models and keys that it names, all read and checked."""

import hashlib
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from textond.client.connection import read_key_pair, read_public_key
from textond.daemon.config.reading import key_path, load_config, suggestion
from textond.daemon.config.schema import CameraConfig, Config, MqttConfig, SocketsConfig, password
from textond.pipeline.errors import InputError, require_extra
from textond.pipeline.model.model_file import ModelInfo, read_info, read_model_bytes


@dataclass(frozen=True)
class LoadedModel:
    """A model file. Its bytes are kept, so that a new worker runs the same model if the file has changed."""

    path: Path
    info: ModelInfo
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Plan:
    """How one camera's frames are treated."""

    camera: CameraConfig
    model: ModelInfo

    @cached_property
    def id(self) -> str:
        """Differs between plans that label a frame differently."""
        return _digest(
            self.model.id + self.camera.model_dump_json(include={"zones", "rules", "min_confidence"})
        )


@dataclass(frozen=True)
class Curve:
    """The daemon's CURVE key pair, and the public keys of the clients that it admits."""

    public: bytes
    secret: bytes = field(repr=False)
    allowed: frozenset[bytes]


@dataclass(frozen=True)
class Broker:
    """How to reach the MQTT broker."""

    config: MqttConfig
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None = field(compare=False)


@dataclass(frozen=True)
class Settings:
    """Everything that a start or a reload reads from disk."""

    config: Config
    path: Path | None  # of the config
    id: str
    models: dict[str, LoadedModel]  # by id
    plans: dict[str, Plan]  # of the cameras in the config
    default_plan: Plan
    curve: Curve | None
    mqtt: Broker | None
    page_password: str | None = field(repr=False)

    def plan(self, camera: str) -> Plan:
        """How frames under this name are treated, whether or not it is in the config."""
        return self.plans.get(camera, self.default_plan)


def load_settings(path: Path | None, overrides: Mapping[str, Any]) -> Settings:
    """Read a config and all that it names. Raises InputError if anything is wrong."""
    config = load_config(path, overrides)
    if config.model is None:
        raise InputError('no model: give --model FILE, or set model = "FILE" at the top of the config')
    models = {config.model: _read_model(config.model, "model")}
    plans = {}
    for name in config.cameras:
        camera = config.camera(name)
        file = camera.model or config.model
        if file not in models:
            models[file] = _read_model(file, key_path("cameras", name, "model"))
        plans[name] = Plan(camera, models[file].info)
        _check_rule_classes(name, plans[name])
    return Settings(
        config=config,
        path=path.absolute() if path else None,
        id=_digest(config.model_dump_json()),  # passwords dump as stars
        models={model.info.id: model for model in models.values()},
        plans=plans,
        default_plan=Plan(config.camera(""), models[config.model].info),
        curve=_read_curve(config.sockets),
        mqtt=_read_broker(config.mqtt) if config.mqtt else None,
        page_password=password(config.http.password, "page-password"),
    )


def needing_restart(running: Config, wanted: Config) -> list[str]:
    """The keys that differ and that only a restart can change."""

    def fixed(config: Config) -> dict[str, object]:
        sockets = {f"sockets.{key}": value for key, value in config.sockets if key != "allowed_clients"}
        return sockets | {"http.listen": config.http.listen, "limits.message_mb": config.limits.message_mb}

    return [key for key, value in fixed(wanted).items() if fixed(running)[key] != value]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _read_model(path: Path, key: str) -> LoadedModel:
    data = read_model_bytes(path)
    try:
        return LoadedModel(path, read_info(data), data)
    except InputError as error:
        raise InputError(f"{key}: {path}: {error}") from None


def _check_rule_classes(camera: str, plan: Plan) -> None:
    classes = plan.model.classes
    for name, rule in plan.camera.rules.items():
        for wanted in (*rule.classes, *rule.out_of):
            if wanted not in classes:
                raise InputError(
                    f"{key_path('cameras', camera, 'rules', name)}: the model has no class {wanted!r}; "
                    + suggestion(wanted, classes)
                )


def _read_curve(sockets: SocketsConfig) -> Curve | None:
    if sockets.secret_key is None or sockets.allowed_clients is None:
        return None
    try:
        public, secret = read_key_pair(sockets.secret_key)
    except ValueError as error:
        raise InputError(f"sockets.secret_key: {error}") from None
    try:
        files = [file for file in sockets.allowed_clients.iterdir() if file.match("[!.]*.key")]
        # The daemon's own key is allowed too, for the cameras on this host.
        return Curve(public, secret, frozenset({public, *map(read_public_key, files)}))
    except (OSError, ValueError) as error:
        raise InputError(f"sockets.allowed_clients (a folder of .key files): {error}") from None


def _read_broker(mqtt: MqttConfig) -> Broker:
    require_extra("mqtt", "The config's [mqtt]", "paho")
    try:
        tls = ssl.create_default_context(cafile=mqtt.ca_file) if mqtt.tls or mqtt.ca_file else None
    except OSError as error:
        raise InputError(f"mqtt.ca_file: {mqtt.ca_file}: {error.strerror}") from None
    if tls and mqtt.ca_file:
        # Python 3.13 turned on checks of form that most home-made CAs fail, such as for a missing key
        # usage. The signature, the dates and the host name are still verified.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return Broker(mqtt, password(mqtt.password, "mqtt-password"), tls)
