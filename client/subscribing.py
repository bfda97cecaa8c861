"""Receiving what the daemon publishes."""

import contextlib
import itertools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import Generic, TypeVar

import zmq

from textond.client import endpoints, protocol
from textond.client.connection import HEARTBEATS, Connection, Keys, Socket
from textond.client.results import Event, Result

Message = TypeVar("Message", Result, Event)

_MOST_UNREAD = 10_000


class _Inbox:
    """Unread messages, oldest first. A thread fills it, so that a slow reader sees nothing stale."""

    def __init__(self, *, newest_only: bool) -> None:
        self.newest_only = newest_only
        self.unread: OrderedDict[Hashable, memoryview] = OrderedDict()
        self.skipped = 0
        self.closed = False
        self.changed = threading.Condition()

    def fill(self, socket: Socket) -> None:
        with socket, contextlib.suppress(zmq.ContextTerminated):
            for number in itertools.count():
                topic, packed = protocol.split_topic(socket.recv(copy=False).buffer)
                key = topic if self.newest_only else number
                with self.changed:
                    self.skipped += key in self.unread
                    self.unread[key] = packed  # a camera keeps its place in line, so that none is starved
                    if len(self.unread) > _MOST_UNREAD:
                        self.unread.popitem(last=False)
                        self.skipped += 1
                    self.changed.notify()
        with self.changed:
            self.closed = True
            self.changed.notify_all()


class _Subscription(Connection, Generic[Message]):
    _kind: type[Message]
    _topic: bytes

    def __init__(
        self,
        endpoint: str = endpoints.LABELS,
        *,
        cameras: str | Iterable[str] | None = None,
        keys: Keys | None = None,
    ) -> None:
        # The queue needs no limit, as the thread empties it; and heartbeats need it to have none.
        super().__init__(zmq.SUB, endpoint, keys, {zmq.RCVHWM: 0, **HEARTBEATS})
        if cameras is None:
            self._socket.subscribe(self._topic)
        for camera in [cameras] if isinstance(cameras, str) else cameras or ():
            self._socket.subscribe(protocol.topic(self._topic, camera))
        self._inbox = _Inbox(newest_only=self._kind is Result)
        # From here on the socket is the thread's, which closes it when the context ends.
        self._finalizer.detach()
        self._finalizer = weakref.finalize(self, self._context.term)
        threading.Thread(target=self._inbox.fill, args=(self._socket,), daemon=True).start()

    @property
    def skipped(self) -> int:
        """How many messages were overtaken before they were read."""
        return self._inbox.skipped

    def receive(self, timeout: float | None = None) -> Message:
        """The next message. Raises TimeoutError after `timeout` seconds, and EOFError once closed."""
        inbox = self._inbox
        with inbox.changed:
            if not inbox.changed.wait_for(lambda: inbox.unread or inbox.closed, timeout):
                raise TimeoutError(f"nothing came from {self.endpoint} in {timeout:g} s")
            if inbox.closed:
                raise EOFError("the subscriber is closed")
            _, packed = inbox.unread.popitem(last=False)
        return self._kind.unpack(packed)

    def __iter__(self) -> Iterator[Message]:
        with contextlib.suppress(EOFError):
            while True:
                yield self.receive()


class Subscriber(_Subscription[Result]):
    """Live results of the given cameras, or of all. It keeps the newest unread result of each camera."""

    _kind = Result
    _topic = protocol.LABELS_TOPIC


class EventSubscriber(_Subscription[Event]):
    """Every change of a rule or of a camera's status, in order."""

    _kind = Event
    _topic = protocol.EVENTS_TOPIC

    missed = 0
    """How many events were lost between those that were received, as their numbers show."""

    @cached_property
    def _last_numbers(self) -> dict[str, int]:
        return {}

    def receive(self, timeout: float | None = None) -> Event:
        """The next event. Raises TimeoutError after `timeout` seconds, and EOFError once closed."""
        event = super().receive(timeout)
        if event.number is not None:
            last = self._last_numbers.get(event.camera, event.number - 1)
            # A number that has not grown means that the daemon has restarted, and counts from 1 again.
            self.missed += event.number - 1 - (last if event.number > last else 0)
            self._last_numbers[event.camera] = event.number
        return event
