"""Real daemons, and the ways in which tests look at them."""

import contextlib
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import msgpack
import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families

from textond.client import Client, EventSubscriber, Sender, Subscriber
from textond.client.protocol import Header
from textond.daemon.cameras.latest import LabelledFrame
from textond.daemon.config.schema import CameraConfig
from textond.daemon.config.settings import Plan
from textond.daemon.launch import LocalDaemon
from textond.pipeline import Segmenter
from textond.pipeline.model import model_file


def eventually(condition, timeout=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Daemon(LocalDaemon):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.peers = contextlib.ExitStack()

    def get(self, path, **headers):
        request = urllib.request.Request(self.address("http") + path, headers=headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read()

    def samples(self):
        families = text_string_to_metric_families(self.get("metrics")[1].decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, samples=None, **labels):
        """The sum of the matching series, or None if there are none."""
        values = [
            sample.value
            for sample in samples or self.samples()
            if sample.name == f"textond_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def settle(self, camera, received):
        """Wait until that many of a camera's frames have come and gone, and check that the counts add up."""
        eventually(lambda: self.metric("frames_received_total", camera=camera) == received)
        eventually(lambda: self.metric("frames_pending", camera=camera) == 0)
        counts = {
            fate: self.metric(f"frames_{fate}_total", camera=camera)
            for fate in ("published", "dropped", "rejected")
        }
        assert sum(counts.values()) == received
        return counts

    def workers(self):
        """Only those that have reached exec: stopping a child before that would stop the daemon with it."""
        pid, found = self.process.pid, []
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if b"textond.daemon.workers.worker" in Path(f"/proc/{child}/cmdline").read_bytes():
                    found.append(int(child))
        return found

    def reload(self):
        """Send SIGHUP, and say whether the files were accepted."""
        before = self.metric("reloads_total")
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.metric("reloads_total") > before, 120)
        return self.metric("last_reload_successful") == 1

    def client(self, **keywords):
        return self.peers.enter_context(Client(self.address("requests"), **keywords))

    def sender(self, camera, **keywords):
        return self.peers.enter_context(Sender(camera, self.address("frames"), timeout=10, **keywords))

    def subscriber(self, *cameras, events=False, **keywords):
        kind = EventSubscriber if events else Subscriber
        made = self.peers.enter_context(kind(self.address("labels"), cameras=cameras or None, **keywords))
        time.sleep(0.2)  # ZeroMQ gives no sign that a subscription has arrived
        return made

    def socket(self, kind, name, **options):
        """A plain pyzmq socket."""
        made = self.peers.enter_context(zmq.Context.instance().socket(kind))
        for option, value in {"linger": 0, "rcvtimeo": 30_000, "sndtimeo": 30_000, **options}.items():
            setattr(made, option, value)
        made.connect(self.address(name))
        return made

    def stop(self):
        self.peers.close()
        super().stop()


@pytest.fixture(scope="session", autouse=True)
def private_state_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATE_DIRECTORY", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(name="eventually", scope="session")
def eventually_fixture():
    return eventually


@pytest.fixture
def start(tiny_model, segmenter, tmp_path):
    """Start a daemon with one worker. Its config and model are tmp_path's textond.toml and test.model."""
    with contextlib.ExitStack() as daemons:

        def start(config="", *arguments, ready=True, workers=1, **keywords):
            shutil.copy(tiny_model, tmp_path / "test.model")
            (tmp_path / "textond.toml").write_text(f'model = "test.model"\nworkers = {workers}\n{config}')
            daemon = daemons.enter_context(
                Daemon("--config", tmp_path / "textond.toml", *arguments, **keywords)
            )
            return daemon.wait_until_ready() if ready else daemon

        yield start


@pytest.fixture(scope="session")
def shared_daemon(tiny_model, segmenter):
    with Daemon("--model", tiny_model, "--workers", "2", "--imagezmq", "tcp://127.0.0.1:0") as daemon:
        yield daemon.wait_until_ready()


@pytest.fixture
def daemon(shared_daemon):
    """A daemon with default settings that tests share, so each uses camera names of its own."""
    with shared_daemon.peers:
        yield shared_daemon


@pytest.fixture(scope="session")
def segmenter(tiny_model):
    loaded = Segmenter.load(tiny_model)
    loaded.warm_up()  # fills the kernel cache for the daemons
    return loaded


@pytest.fixture(scope="session")
def familiar(scene):
    """Two new pictures from the camera that the model was trained for."""
    return [scene(seed)[0] for seed in (0, 1)]


@pytest.fixture(scope="session")
def labelled():
    """Makes a camera's LabelledFrame without a worker; keywords change its fields."""

    def labelled(bgr, camera="yard", model="0" * 12, config=None, **changes):
        size = bgr.shape[1::-1]
        header = Header(
            camera, {"uint8": "bgr8", "uint16": "bgr16", "float32": "bgr32f"}[bgr.dtype.name], *size
        )
        levels = None if bgr.dtype.name == "uint8" else (0, 65535)
        plan = Plan(CameraConfig(**config or {}), SimpleNamespace(id=model, levels=levels))
        frame = LabelledFrame(header, bgr.tobytes(), plan, None, b"", "unfamiliar", {}, 0, 1.8e9, False)
        return frame._replace(**changes)

    return labelled


@pytest.fixture(scope="session")
def daemon_class():
    """For a daemon that a module's tests share."""
    return Daemon


@pytest.fixture(scope="session")
def parts(frame):
    """A frame's two parts, packed without our client; keywords change the header."""

    def parts(pixels=None, **changes):
        header = {"v": 1, "camera": "plain", "encoding": "bgr8", "width": 128, "height": 96, **changes}
        return [msgpack.packb(header), frame.tobytes() if pixels is None else pixels]

    return parts


@pytest.fixture(scope="session")
def renamed_model(tiny_model):
    """The bytes of the tiny model with other class names."""

    def renamed(*classes):
        return model_file.seal(model_file.unseal(tiny_model.read_bytes()) | {"classes": classes})

    return renamed


@pytest.fixture(scope="session")
def free_port():
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return free_port


@pytest.fixture(scope="session")
def running():
    """Runs a `textond` command for the length of a `with` block."""

    @contextlib.contextmanager
    def running(*arguments, **keywords):
        command = [sys.executable, "-m", "textond.daemon.cli.main", *arguments]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **keywords
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    return running
