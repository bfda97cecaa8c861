"""Talking to a textond daemon: Sender for live frames, Subscriber for their labels, Client for requests."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from textond.client.connection import Keys
    from textond.client.protocol import FrameError
    from textond.client.results import Event, Result
    from textond.client.sending import Client, Sender
    from textond.client.subscribing import EventSubscriber, Subscriber

__all__ = ["Client", "Event", "EventSubscriber", "FrameError", "Keys", "Result", "Sender", "Subscriber"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `textond --help` can name the default endpoints without numpy.
    if name in __all__:
        for module in ("protocol", "connection", "results", "sending", "subscribing"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(name)
