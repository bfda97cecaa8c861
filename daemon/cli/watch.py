"""`textond watch`: what the daemon publishes, one line at a time."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.daemon.cli.peer_options import config_option, find_daemon, key_options
from textond.pipeline.errors import InputError

if TYPE_CHECKING:
    from textond.client import Event, Result

_FIRST_HINT_AFTER = 5.0


@click.command()
@click.option("--camera", "cameras", multiple=True, help="Only this camera; may be repeated.")
@config_option
@click.option("--labels", "endpoint", metavar="EP", help="The daemon's labels socket.")
@click.option("--events", is_flag=True, help="Show changes of rules and statuses instead of results.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, without the label map.")
@click.option("--count", type=click.IntRange(1), help="Stop after this many lines.")
@click.option("--timeout", type=click.FloatRange(0), help="Fail if nothing comes for this many seconds.")
@key_options
def watch(
    cameras: tuple[str, ...],
    config_path: Path | None,
    endpoint: str | None,
    events: bool,
    as_json: bool,
    count: int | None,
    timeout: float | None,
    key: Path | None,
    server_key: Path | None,
) -> None:
    """Print each live result: latency, coverage with its margin, zones and rules."""
    from textond.client import EventSubscriber, Subscriber
    from textond.daemon.config.reading import load_config
    from textond.daemon.logs import printable

    endpoint, keys = find_daemon(load_config(config_path), "labels", endpoint, key, server_key)
    kind = EventSubscriber if events else Subscriber
    shown, hinted = 0, events
    with kind(endpoint, cameras=cameras or None, keys=keys) as subscriber:
        while shown != count:
            try:
                message = subscriber.receive(timeout if hinted or timeout is not None else _FIRST_HINT_AFTER)
            except TimeoutError as error:
                if timeout is not None:
                    raise InputError(str(error)) from None
                click.echo(f"Nothing yet from {endpoint}: are `serve` and a camera running?", err=True)
            else:
                plain = {
                    name: value for name, value in message.fields.items() if not isinstance(value, bytes)
                }
                click.echo(json.dumps(plain) if as_json else printable(_describe(message)))
                shown += 1
            hinted = True


def _describe(message: "Result | Event") -> str:
    from textond.client import Event

    if isinstance(message, Event):
        value = "" if message.value is None else f" at {message.value:.0%}"
        change = f"{message.previous} -> {message.state}{value}{_because(message.reason)}"
        return f"{message.camera}  {message.rule or 'status'}: {change}"
    parts = [message.camera if message.seq is None else f"{message.camera} #{message.seq}"]
    parts.append(f"{1000 * message.timings['total']:.1f} ms")
    if message.status != "ok":
        parts.append(message.status.upper() + _because(message.reason))
    parts.append(_largest(message.coverage, message.margin))
    parts += [
        f"[{name}: {_largest(zone['coverage'], zone.get('margin'))}]" for name, zone in message.zones.items()
    ]
    parts += [f"{name}={rule['state']}" for name, rule in message.rules.items()]
    return "  ".join(parts)


def _because(reason: str | None) -> str:
    return f" ({reason})" if reason else ""


def _largest(coverage: dict[str, float], margin: float | None) -> str:
    ranked = sorted(coverage.items(), key=lambda item: -item[1])[:4]
    shares = ", ".join(f"{name} {share:.0%}" for name, share in ranked if share >= 0.005)
    return f"{shares} ±{100 * margin:.0f}" if shares and margin is not None else shares or "unknown"
