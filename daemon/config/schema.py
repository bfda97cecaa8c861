"""The keys of textond.toml, with their types and defaults. config/textond.toml explains each."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from textond.client import endpoints, protocol
from textond.daemon.config import addresses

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


def _polygon(corners: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(corners) < 3:
        raise ValueError("a zone needs at least three [x, y] corners")
    if not all(0 <= value <= 1 for corner in corners for value in corner):
        raise ValueError("corners run from 0 to 1: divide pixel positions by the frame's width and height")
    spokes = [(x - corners[0][0], y - corners[0][1]) for x, y in corners]
    if all(abs(ax * by - ay * bx) < 1e-12 for ax, ay in spokes for bx, by in spokes):
        raise ValueError("the corners lie on one line, so the zone has no area")
    return corners


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


File = Annotated[Path, AfterValidator(_beside_config)]
Name = Annotated[str, AfterValidator(_name)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
PositiveOrInfinite = Annotated[Positive, Field(allow_inf_nan=True)]
Count = Annotated[int, Field(gt=0, strict=True)]
Corners = Annotated[tuple[tuple[float, float], ...], Field(max_length=1000), AfterValidator(_polygon)]
Endpoints = Annotated[
    tuple[Annotated[str, AfterValidator(addresses.check_endpoint)], ...], BeforeValidator(_listed)
]


class Section(BaseModel):
    """A table of the config file. Unknown keys are errors."""

    # Inputs stay out of errors because some are passwords.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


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
    max_novelty: PositiveOrInfinite = 1.0
    # Left out, these follow the camera's cadence.
    silent_after: Positive | None = None
    frozen_after: PositiveOrInfinite | None = None
    max_doubt: PositiveOrInfinite | None = None


class Rule(Section):
    """`[cameras.NAME.rules.NAME]`: a threshold on the share of some classes in a zone."""

    zone: str | None = None
    classes: Annotated[Names, Field(min_length=1)]
    out_of: Names = ()
    above: Fraction | None = None
    below: Fraction | None = None
    clear: Fraction | None = None
    hold: Annotated[float, Field(ge=0, strict=True)] = 5
    max_unknown: Fraction = 0.5

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give either above or below")
        if self.above == 1 or self.below == 0:
            raise ValueError("no share can pass that threshold")
        if self.clear is not None and self.above is not None and self.clear > self.above:
            raise ValueError("clear must not be greater than above")
        if self.clear is not None and self.below is not None and self.clear < self.below:
            raise ValueError("clear must not be less than below")
        if self.out_of and not set(self.classes) < set(self.out_of):
            raise ValueError("out_of is the whole of the ratio: list all of classes, and at least one more")
        return self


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
    zones: dict[Name, Corners] = {}
    rules: dict[Name, Rule] = {}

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
    cameras: dict[Name, CameraConfig] = {}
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
