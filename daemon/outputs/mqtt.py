"""Zones and rules as retained MQTT topics, announced to Home Assistant."""

import hashlib
import json
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from textond.daemon.cameras.state import OK, UNFAMILIAR, Camera
from textond.daemon.config.settings import Broker, Plan
from textond.daemon.logs import log
from textond.daemon.state_folder import remembered_host_name
from textond.pipeline.rules.state import OFF, ON

_UNKNOWN = "None"  # Home Assistant's word for it
_LONGEST_STATE = 255  # characters that Home Assistant takes


def slug(name: str) -> str:
    """A name as one level of a topic. Names that had to be changed get a hash, so no two collide."""
    if re.fullmatch(r"[A-Za-z0-9_-]+", name):
        return name
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:40] + "-" + _digest(name)[:8]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _ratios(camera: Camera) -> Iterator[tuple[str, str, float | None]]:
    """The topic, the entity's name and the value of each of a camera's shares and margins."""
    yield "margin", "margin", camera.margin
    for zone, report in camera.zones().items():
        path = f"zones/{slug(zone)}"
        for name in camera.plan.model.classes:
            yield f"{path}/classes/{slug(name)}", f"{zone} {name}", report["coverage"].get(name)
        yield f"{path}/unknown", f"{zone} unknown", report["unknown"]
        yield f"{path}/margin", f"{zone} margin", report["margin"] if report["available"] else None


class MqttOutput:
    """Keeps the broker's retained topics equal to the daemon's state, sending only what differs."""

    def __init__(self, broker: Broker) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self.connected = False
        self._config = config = broker.config
        self._node = slug(config.node or remembered_host_name())
        self._root = f"textond/{self._node}"
        self._status_topic = f"{self._root}/status"
        # paho's thread leaves news here, and the main loop acts on it.
        self._news = threading.Event()
        self._found: list[str] = []
        self._fresh = False
        self._sent: dict[str, str] = {}
        self._states: dict[Camera, list[str]] = {}
        self._plans: list[Plan] = []
        self._next_update = 0.0

        self._client = client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(config.username, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(self._status_topic, "offline", retain=True)
        client.reconnect_delay_set(1, 30)
        client.suppress_exceptions = True
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_trouble
        client.on_disconnect, client.on_message = self._on_trouble, self._on_message
        client.connect_async(config.host, config.port or (8883 if broker.tls else 1883), keepalive=30)
        client.loop_start()

    def tend(self, cameras: Iterable[Camera], now: float) -> None:
        """Publish changes of status and rules at once, and shares at the configured interval."""
        watched = [camera for camera in cameras if camera.plan.camera.zones or camera.rules]
        if not self.connected or self._client.want_write():  # a slow broker gets no backlog
            return
        known, plans = self._states, [camera.plan for camera in watched]
        self._states = {
            each: [each.status, *(rule.state for rule in each.rules.values())] for each in watched
        }
        if self._news.is_set() or now >= self._next_update or plans != self._plans:
            self._plans, self._next_update = plans, now + self._config.interval
            self._publish_all(watched)
            return
        # Frames wait meanwhile, so one rule's change must not cost the topics of hundreds of others.
        for camera in watched:
            if self._states[camera] != known.get(camera):
                self._publish(self._topics(camera))

    def _publish_all(self, watched: list[Camera]) -> None:
        self._news.clear()
        wanted = {topic: payload for camera in watched for topic, payload in self._topics(camera)}
        wanted[self._status_topic] = "online"  # last, so that no value from an earlier run is believed
        obsolete = self._sent.keys() - wanted.keys()
        while self._found:
            if (topic := self._found.pop()) not in wanted:
                obsolete.add(topic)
        if self._fresh:
            self._fresh, self._sent = False, {}
        self._publish((dict.fromkeys(obsolete, "") | wanted).items())
        self._sent = wanted

    def _publish(self, topics: Iterable[tuple[str, str]]) -> None:
        for topic, payload in topics:
            if self._sent.get(topic) != payload:
                self._client.publish(topic, payload, retain=True)
                self._sent[topic] = payload

    def close(self, *, wait: bool) -> None:
        """Tell the broker that the daemon is offline. `wait` gives that a moment to get out."""
        client = self._client
        client.on_connect = client.on_connect_fail = client.on_disconnect = None
        client.publish(self._status_topic, "offline", retain=True)
        client.disconnect()
        # Stopping waits for any attempt to connect, and frames must not.
        stopping = threading.Thread(target=client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(1 if wait else 0)

    def _topics(self, camera: Camera) -> Iterator[tuple[str, str]]:
        base = f"{self._root}/cameras/{slug(camera.name)}"
        yield from self._entity(camera, f"{base}/status", "sensor", "status", camera.status)
        reason = (camera.reason or _UNKNOWN)[:_LONGEST_STATE]
        yield from self._entity(camera, f"{base}/reason", "sensor", "reason", reason)
        for path, name, ratio in _ratios(camera):
            yield from self._entity(
                camera,
                f"{base}/{path}",
                "sensor",
                name,
                _UNKNOWN if ratio is None else f"{100 * ratio:.1f}",
                f"{base}/availability",
                unit_of_measurement="%",
                state_class="measurement",
            )
        for name, report in camera.rule_report().items():
            state = {ON: "ON", OFF: "OFF"}.get(report["state"], _UNKNOWN)
            topic = f"{base}/rules/{slug(name)}"
            yield from self._entity(camera, topic, "binary_sensor", name, state, f"{base}/availability")
        yield f"{base}/availability", "online" if camera.status in (OK, UNFAMILIAR) else "offline"

    def _entity(
        self, camera: Camera, topic: str, kind: str, name: str, state: str, *gates: str, **details: str
    ) -> Iterator[tuple[str, str]]:
        """A value and its discovery message. Each has a topic of its own, so no name enters a template."""
        device = {
            "identifiers": [f"textond-{self._node}-{slug(camera.name)}"],
            "name": camera.name,
            "manufacturer": "textond",
        }
        discovery = {
            "name": name,
            "unique_id": f"textond-{_digest(topic)}",
            "state_topic": topic,
            "availability": [{"topic": gate} for gate in (self._status_topic, *gates)],
            "availability_mode": "all",
            "device": device,
            **details,
        }
        prefix = self._config.discovery_prefix
        yield f"{prefix}/{kind}/textond-{self._node}/{_digest(topic)}/config", json.dumps(discovery)
        yield topic, state

    def _on_connect(self, client: Any, _data: object, _flags: object, reason: Any, _more: object) -> None:
        if reason.is_failure:
            log.warning("the MQTT broker refused the connection: %s", reason)
            return
        log.info("connected to the MQTT broker %s", self._config.host)
        # What an earlier run left retained comes back, to be removed if its zone or rule has gone.
        discovery = f"{self._config.discovery_prefix}/+/textond-{self._node}/+/config"
        client.subscribe([(f"{self._root}/cameras/#", 0), (discovery, 0), (self._status_topic, 0)])
        self._fresh = self.connected = True
        self._news.set()

    def _on_trouble(self, *_: object) -> None:
        self.connected = False
        cause = sys.exception() or "the connection closed"  # paho calls this while it handles the error
        log.warning("cannot reach the MQTT broker %s (%s); trying again", self._config.host, cause)

    def _on_message(self, _client: object, _data: object, message: Any) -> None:
        if message.topic == self._status_topic:
            if message.payload != b"online":  # the last will of an earlier connection can come late
                self._fresh = True
                self._news.set()
        elif message.retain:
            self._found.append(message.topic)
            self._news.set()
