"""The keys of textond.toml, with their types and defaults. config/textond.toml explains each."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from textond.client import endpoints, protocol
from textond.daemon.config import addresses
from textond.pipeline.result import UNFAMILIAR_ABOVE
from textond.pipeline.rules.schema import Corners, Fraction, Rule, Section, listed

MEGABYTE = 1_000_000


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


def _source_beside_config(source: SecretStr, info: ValidationInfo) -> SecretStr:
    text = source.get_secret_value()
    if "://" in text and text.partition("://")[0].lower() not in ("rtsp", "rtsps", "http", "https"):
        raise ValueError("a stream's address starts with rtsp://, rtsps://, http:// or https://")
    return source if "://" in text or text.isdecimal() else SecretStr(str(_beside_config(Path(text), info)))


def _name(name: str) -> str:
    if not protocol.is_camera_name(name):
        raise ValueError(f"a name has 1 to {protocol.MAX_CAMERA_BYTES} bytes and no NUL")
    return name


File = Annotated[Path, AfterValidator(_beside_config)]
Name = Annotated[str, AfterValidator(_name)]
Positive = Annotated[float, Field(gt=0, strict=True)]
PositiveOrInfinite = Annotated[Positive, Field(allow_inf_nan=True)]
Count = Annotated[int, Field(gt=0, strict=True)]
Endpoints = Annotated[
    tuple[Annotated[str, AfterValidator(addresses.check_endpoint)], ...], BeforeValidator(listed)
]


class SocketsConfig(Section):
    """`[sockets]`: where the daemon listens, and who may connect."""

    frames: Annotated[Endpoints, Field(min_length=1)] = (endpoints.FRAMES,)
    labels: Annotated[Endpoints, Field(min_length=1)] = (endpoints.LABELS,)
    requests: Annotated[Endpoints, Field(min_length=1)] = (endpoints.REQUESTS,)
    imagezmq: Endpoints = ()
    secret_key: File | None = None
    allowed_clients: File | None = None
    insecure: bool = False

    @model_validator(mode="after")
    def _refuse_open_sockets(self) -> Self:
        if (self.secret_key is None) != (self.allowed_clients is None):
            raise ValueError("CURVE needs both secret_key and allowed_clients; `textond keygen` makes keys")
        for name in ("frames", "labels", "requests", "imagezmq"):
            for endpoint in getattr(self, name):
                if self.insecure or addresses.is_local(endpoint):
                    continue
                if name == "imagezmq":
                    remedy = "imagezmq cannot use CURVE, so on a network that you trust"
                elif self.secret_key is None:
                    remedy = "set secret_key and allowed_clients for CURVE (see `textond keygen`), or"
                else:
                    continue
                raise ValueError(
                    f"{name} = {endpoint!r} would be open to anyone on the network: "
                    f"{remedy} opt out with insecure = true (--insecure)"
                )
        return self


class HttpConfig(Section):
    """`[http]`: metrics, health checks and the live page."""

    listen: Annotated[str, AfterValidator(addresses.check_http)] = endpoints.HTTP
    password: Annotated[SecretStr, Field(min_length=1)] | None = None


class Limits(Section):
    """`[limits]`: sizes, queues and time-outs."""

    message_mb: Annotated[Positive, Field(le=2000)] = 128
    megapixels: Positive = 40
    cameras: Count = 500
    forget_after: Positive = 600
    waiting_frames_mb: Positive = 512
    waiting_requests: Count = 256
    waiting_requests_mb: Positive = 256
    subscriber_mb: Positive = 288
    stuck_after: Positive = 10
    teacher_share: Annotated[Positive, Field(le=1)] = 0.25

    @property
    def max_pixels(self) -> int:
        """`megapixels`, in pixels."""
        return int(min(self.megapixels, 1e9) * 1e6)


class LiveConfig(Section):
    """How live frames are treated. `[live]` sets these for all cameras, and each camera may differ."""

    reuse: bool = True
    labels_size: Literal["frame", "working", "none"] = "frame"
    labels_encoding: Literal["raw", "png"] = "raw"
    confidence: bool = False
    min_confidence: Fraction = 0.0
    max_novelty: PositiveOrInfinite = UNFAMILIAR_ABOVE
    keep_doubtful: Annotated[int, Field(ge=0, le=500, strict=True)] = 0
    # Left out, these follow the camera's cadence.
    silent_after: Positive | None = None
    frozen_after: PositiveOrInfinite | None = None
    max_doubt: PositiveOrInfinite | None = None


class CameraConfig(LiveConfig):
    """`[cameras.NAME]`: one camera's source, model, zones and rules."""

    model: File | None = None
    # An address can hold a password in its user, path or query.
    source: Annotated[SecretStr, Field(min_length=1), AfterValidator(_source_beside_config)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    ca_file: File | None = None
    fps: Positive | None = None
    loop: bool = False
    zones: dict[Name, Corners] = Field(default_factory=dict)
    rules: dict[Name, Rule] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_rule_zones(self) -> Self:
        for name, rule in self.rules.items():
            if rule.zone is not None and rule.zone not in self.zones:
                known = ", ".join(map(repr, self.zones)) or "none"
                raise ValueError(f"rule {name!r} uses the zone {rule.zone!r}; this camera's zones: {known}")
        return self


class MqttConfig(Section):
    """`[mqtt]`: the broker that zones and rules are sent to."""

    host: Annotated[str, Field(min_length=1)]
    port: Annotated[Count, Field(le=65535)] | None = None
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: File | None = None
    node: Name | None = None
    discovery_prefix: Annotated[str, Field(pattern=r"^[\w/-]+$")] = "homeassistant"
    interval: Positive = 10


class Config(Section):
    """The whole file."""

    model: File | None = None
    workers: Annotated[Count, Field(le=1024)] | None = None
    sockets: SocketsConfig = Field(default_factory=SocketsConfig)
    http: HttpConfig = Field(default_factory=HttpConfig)
    limits: Limits = Field(default_factory=Limits)
    live: LiveConfig = Field(default_factory=LiveConfig)
    cameras: dict[Name, CameraConfig] = Field(default_factory=dict)
    mqtt: MqttConfig | None = None

    @model_validator(mode="after")
    def _check_cameras(self) -> Self:
        if len(self.cameras) > self.limits.cameras:
            raise ValueError(f"there are {len(self.cameras)} cameras: raise limits.cameras")
        for name in self.cameras:
            camera = self.camera(name)
            if camera.fps and camera.silent_after and camera.fps * camera.silent_after < 2:
                raise ValueError(
                    f"camera {name!r} would count as silent between its frames: "
                    f"set its silent_after to at least {2 / camera.fps:g}, or leave it out"
                )
        return self

    def camera(self, name: str) -> CameraConfig:
        """A camera's settings with `[live]` and the top-level model filled in, listed or not."""
        own = self.cameras.get(name) or CameraConfig()
        inherited = {"model": self.model, **dict(self.live)}
        return own.model_copy(update={key: inherited[key] for key in inherited.keys() - own.model_fields_set})


def password(configured: SecretStr | None, credential: str) -> str | None:
    """The password in the config, or else the systemd credential of that name, if there is one."""
    if configured is not None:
        return configured.get_secret_value()
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if folder and (path := Path(folder, credential)).is_file():
        return path.read_text("utf-8-sig").rstrip("\r\n") or None
    return None
