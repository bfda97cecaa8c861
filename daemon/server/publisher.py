"""The labels socket: who has subscribed, and getting results and events to them.

ZeroMQ keeps one short queue for each subscriber, which bounds the label maps that a stalled one can hold,
and discards whatever finds that queue full. But a burst of events fills it faster than ZeroMQ's own thread
can empty it, however quick the subscriber. So a message that does not fit waits here for a while. If it
still does not fit, it goes to the other subscribers, and ZeroMQ passes the stalled one over until it reads.
"""

from collections import deque
from collections.abc import Iterable

import zmq

from textond.client import protocol
from textond.client.connection import Socket
from textond.client.protocol import Fields
from textond.daemon.server.sockets import SUBSCRIBER_QUEUE, drain, send

_EVENT_PATIENCE = 2.0  # seconds
_RESULT_PATIENCE = 0.2
_IMPATIENT_FOR = 30.0  # after a result has waited in vain: a slow subscriber must not keep delaying others


class _Backlog:
    """Messages of one kind that wait, in order, until every subscriber has room."""

    def __init__(self, socket: Socket, patience: float) -> None:
        self._socket, self._patience = socket, patience
        self._messages: deque[tuple[float, bytes]] = deque()  # each with the time at which it came
        self._blocked_since: float | None = None

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, message: bytes, now: float) -> None:
        self._messages.append((now, message))

    def flush(self, now: float) -> bool:
        """Send all that fits or has waited long enough. Returns whether a subscriber was passed over."""
        passed_over = False
        while self._messages:
            since, message = self._messages[0]
            if not _send_to_all(self._socket, message):
                if self._should_wait(now - since, now):
                    break
                _send_to_those_with_room(self._socket, message)
                passed_over = True
            self._messages.popleft()
            self._blocked_since = None
        return passed_over

    def _should_wait(self, age: float, now: float) -> bool:
        if self._blocked_since is None:
            self._blocked_since = now
        # Once a stalled subscriber has been passed over, the messages behind are overdue too. They still
        # get a short wait, or they would leave in one burst that the other subscribers have no room for.
        is_brief = now - self._blocked_since < self._patience / 10
        return age < self._patience * (2 if is_brief else 1)


class Publisher:
    """Sends on an XPUB socket, which is a PUB that also reports subscriptions."""

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        socket.set(zmq.XPUB_NODROP, 1)
        self._prefixes: set[bytes] = set()
        self._results = _Backlog(socket, _RESULT_PATIENCE)
        self._events = _Backlog(socket, _EVENT_PATIENCE)
        self._results_since_event = SUBSCRIBER_QUEUE
        self._impatient_until = 0.0

    @property
    def has_unsent(self) -> bool:
        """Whether `flush` has something to try."""
        return bool(self._results or self._events)

    def read_subscriptions(self) -> None:
        """ZeroMQ reports the first subscription to each prefix, and the end of the last."""
        for message in drain(self._socket):
            for change in (part.bytes for part in message):
                if change.startswith(b"\1"):
                    self._prefixes.add(change[1:])
                elif change.startswith(b"\0"):
                    self._prefixes.discard(change[1:])

    def has_subscriber(self, camera: str) -> bool:
        """Whether anyone may receive this camera's results."""
        topic = protocol.topic(protocol.LABELS_TOPIC, camera)
        return topic in self._prefixes or any(
            topic.startswith(prefix) or prefix.startswith(topic) for prefix in self._prefixes
        )

    def send_result(self, result: Fields, now: float) -> None:
        """Publish a result. It waits for room only if events may be what has taken the room."""
        is_patient = self._results_since_event < SUBSCRIBER_QUEUE and now >= self._impatient_until
        message = protocol.pack(result, protocol.topic(protocol.LABELS_TOPIC, result["camera"]))
        self._results_since_event += 1
        if is_patient or self.has_unsent:
            self._results.add(message, now)
            self._flush_results(now)
        elif not _send_to_all(self._socket, message):
            _send_to_those_with_room(self._socket, message)

    def send_events(self, events: Iterable[Fields], now: float) -> None:
        """Queue events for the next `flush`."""
        for event in events:
            message = protocol.pack(event, protocol.topic(protocol.EVENTS_TOPIC, event["camera"]))
            self._events.add(message, now)

    def flush(self, now: float) -> None:
        """Send all that fits or has waited long enough."""
        self._flush_results(now)
        if self._events:
            self._results_since_event = 0
            self._events.flush(now)

    def _flush_results(self, now: float) -> None:
        if self._results.flush(now):
            self._impatient_until = now + _IMPATIENT_FOR


def _send_to_all(socket: Socket, message: bytes) -> bool:
    for _ in range(2):
        try:
            send(socket, message)
        except zmq.Again:
            socket.get(zmq.EVENTS)  # makes the socket take note of room that has been freed
        else:
            return True
    return False


def _send_to_those_with_room(socket: Socket, message: bytes) -> None:
    socket.set(zmq.XPUB_NODROP, 0)
    send(socket, message)
    socket.set(zmq.XPUB_NODROP, 1)
