"""A million live frames from fast and slow cameras, with faults of every kind.

    python benchmarks/daemon_soak.py DEFAULT_MODEL BEST_MODEL PICTURES [FRAMES]

Both models are for the scene in the folder PICTURES. Fails unless every frame, request and event is accounted
for. Nothing disturbs the workers in the last two fifths, in which memory must stay flat.
It needs mosquitto and a C compiler.
"""

import contextlib
import itertools
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import cv2
import zmq
from daemon_common import megabytes, scrape, workers
from soak_ledger import Ledger
from soak_surroundings import Broker, WallClock
from tables import heading, row

from textond.client.sending import frame_parts
from textond.daemon.launch import LocalDaemon
from textond.pipeline.model import model_file

FAST = [f"default-{number}" for number in range(29)] + [f"best-{number}" for number in range(3)]
SLOW = {"slow-best-0": 4, "slow-best-1": 11, "slow-default-0": 7, "slow-default-1": 35}  # seconds a frame
RULES_EACH = 9
SIZE = (64, 48)
FRAMES_A_PICTURE = 60
DISTURBANCES = 28
MOST_GROWTH = 1.02  # of anonymous memory, from seven tenths of the run to its end


def config(port, watched_class, revision):
    """Each revision replaces one rule of each camera."""
    text = f'model = "default.model"\nworkers = 2\n[mqtt]\nhost = "127.0.0.1"\nport = {port}\nnode = "soak"\n'
    text += "[limits]\nforget_after = 5\n"
    for number, camera in enumerate([*FAST, *SLOW]):
        text += f"[cameras.{camera}]\n" + 'model = "best.model"\n' * ("best" in camera)
        text += {1: 'labels_encoding = "png"\n', 2: "reuse = false\n", 3: "confidence = true\n"}.get(
            number, ""
        )
        text += "zones.0 = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]\nzones.1 = [[0, 0.2], [1, 0], [0.7, 0.9]]\n"
        for rule in range(RULES_EACH):
            threshold = f"above = {(rule + 1) / (RULES_EACH + 1)}, hold = {rule % 3 / 10}"
            name = f"r{rule}" if rule else f"revision{revision}"
            text += f'rules.{name} = {{ zone = "{rule % 2}", classes = "{watched_class}", {threshold} }}\n'
    return text


class Cameras:
    """Sends in rounds: a frame from each fast camera, and from each slow one that is due."""

    def __init__(self, pictures, ledger, sockets):
        self._pictures, self._ledger, self._random = pictures, ledger, random.Random(0)
        self._frames, self._published, self._requests = sockets
        self._due = dict.fromkeys(SLOW, 0)
        self.sent = 0

    def send_round(self, number):
        due = [camera for camera in SLOW if time.monotonic() > self._due[camera]]
        self._due |= {camera: time.monotonic() + SLOW[camera] for camera in due}
        burst = self._random.sample(FAST, len(FAST) // 4) * 3  # faster than they can be labelled
        good = {camera: self.sent for camera in (*burst, *FAST, *due) if self._send(camera, number)}
        if number % 4 == 0:
            camera = "best-0" if number % 100 == 0 else "request"
            self._requests.send_multipart(self._frame(camera, number)[0])
            self._ledger.unanswered.add(self.sent)
        if number % 40 == 0:
            self._frames.send_multipart(self._frame(f"passing-{number}", number)[0])
            self._frames.send_multipart([self._random.randbytes(40), b""])
            self._ledger.sent[""] += 1
            self._ledger.malformed[""] += 1
        # Waiting for the round's results keeps most frames from being dropped, on a machine of any speed.
        newest = self._ledger.newest
        self.listen(0.5, lambda: all(newest.get(each, {"seq": 0})["seq"] >= good[each] for each in good))

    def listen(self, seconds, is_done=lambda: False):
        deadline = time.monotonic() + seconds
        while not is_done() and self._published.poll(max(0, 1000 * (deadline - time.monotonic()))):
            with contextlib.suppress(zmq.Again):
                while True:
                    self._ledger.take_published(self._published.recv(zmq.NOBLOCK))
        while self._requests.poll(0):
            self._ledger.take_reply(self._requests.recv())

    def _send(self, camera, number):
        self.sent += 1
        parts, is_good = self._frame(camera, number)
        self._frames.send_multipart(parts)
        self._ledger.sent[camera] += 1
        self._ledger.malformed[camera] += not is_good
        return is_good

    def _frame(self, camera, number):
        """Its parts, and whether it is good: one in fifty is not. Something crosses one picture in four."""
        turn, step = divmod(number + sum(camera.encode()) * 37, FRAMES_A_PICTURE)
        picture, chance = self._pictures[turn % len(self._pictures)].copy(), self._random.random()
        picture[SIZE[1] // 2, 0, 0] = number % 2 + picture[SIZE[1] // 2, 0, 0] // 2 * 2  # so it is not frozen
        if turn % 4 == 0:
            cv2.circle(picture, (step * SIZE[0] // FRAMES_A_PICTURE, SIZE[1] // 3), 3, (30, 30, 30), -1)
        pixels = cv2.imencode(".jpg", picture)[1].tobytes() if chance < 0.015 else picture
        header, pixels = frame_parts(pixels, None, camera=camera, seq=self.sent)
        if chance < 0.005:
            return [header, pixels[:300]], False
        if chance > 0.985:
            return [header, pixels[1:], b"extra"][: self._random.choice((1, 2, 3))], False
        return [header, pixels], True


class Soak:
    def __init__(self, folder, models, pictures, cleanup):
        self._folder, self._cleanup, self._revisions = folder, cleanup, itertools.count()
        self._models = {name: model_file.unseal(path.read_bytes()) for name, path in models.items()}
        self._broker, self._clock = (
            cleanup.enter_context(contextlib.closing(Broker())),
            WallClock(folder),
        )
        self._write_files()
        daemon = LocalDaemon("--config", folder / "textond.toml", env=self._clock.environment)
        self._daemon = cleanup.enter_context(daemon).wait_until_ready()
        self._context = cleanup.enter_context(zmq.Context())
        frames, requests = self._connect(zmq.PUSH, "frames"), self._connect(zmq.DEALER, "requests")
        published, self._stalled = self._connect(zmq.SUB, "labels", queue=0), self._connect(zmq.SUB, "labels")
        for subscriber in (published, self._stalled):
            subscriber.subscribe(b"")
        time.sleep(1)  # for the subscriptions to arrive
        self.ledger = Ledger()
        self._cameras = Cameras(pictures, self.ledger, (frames, published, requests))

    def run(self, total):
        faults = [self.kill_a_worker, self.stop_the_broker, self.reload, self.start_the_broker]
        faults += [self.step_the_clock, self.reload_a_damaged_model, self.read_the_stalled_subscriber]
        due = [(0.58 * total * (n + 1) / DISTURBANCES, faults[n % len(faults)]) for n in range(DISTURBANCES)]
        heading("Frames sent", "Main process", "Workers together", "Open files", "Seconds")
        sizes, started = [], time.monotonic()
        for number in itertools.count(1):
            self._cameras.send_round(number)
            if due and self._cameras.sent > due[0][0]:
                (fault := due.pop(0)[1])()
                self.ledger.counts[fault.__name__.replace("_", " ")] += 1
            if self._cameras.sent >= total * (len(sizes) + 1) / 10:
                sizes.append([megabytes(self._daemon.process.pid, "Anonymous"), self._workers_megabytes()])
                files = round(scrape(self._daemon)("process_open_fds"))
                row(
                    f"{total * len(sizes) // 10:,}",
                    *(f"{size:.1f} MB" for size in sizes[-1]),
                    files,
                    round(time.monotonic() - started),
                )
            if len(sizes) == 10:
                break
        for before, after in zip(sizes[6], sizes[9], strict=True):
            self.ledger.expect(after < MOST_GROWTH * before, f"memory grew: {before:.1f} to {after:.1f} MB")
        self._settle_accounts()

    def kill_a_worker(self):
        os.kill(random.choice(workers(self._daemon)), signal.SIGKILL)

    def stop_the_broker(self):
        self._broker.close()

    def start_the_broker(self):
        self._broker.start()

    def reload(self):
        self._write_files()
        self._daemon.process.send_signal(signal.SIGHUP)

    def reload_a_damaged_model(self):
        (self._folder / "default.model").write_bytes(b"damaged")
        self._daemon.process.send_signal(signal.SIGHUP)

    def step_the_clock(self):
        self._clock.set(-40 * 86_400 if self._clock.seconds_ahead > 0 else 86_400)

    def read_the_stalled_subscriber(self):
        while self._stalled.poll(0):
            self._stalled.recv()

    def _settle_accounts(self):
        ledger = self.ledger
        lead = ledger.event_time - time.time() - self._clock.seconds_ahead
        ledger.expect(abs(lead) < 600, "the events' times do not follow the stepped clock")
        self._cameras.listen(5)
        for _ in range(60):  # the daemon waits for up to 30 s before it tries the broker again
            if not scrape(self._daemon)("mqtt_connected"):
                time.sleep(1)
        ledger.check_rules([*FAST, *SLOW], self._broker.retained())
        ledger.check_frames(metric := scrape(self._daemon))
        ledger.counts["workers replaced"] = round(metric("worker_restarts_total"))
        ledger.counts["teacher runs"] = round(metric("teacher_seconds_count"))
        for outcome in ("ok", "failed"):
            ledger.counts[f"reloads {outcome}"] = round(metric("reloads_total", outcome=outcome))
        ledger.expect(not metric("worker_restarts_total", reason="stuck"), "a worker was stuck")
        ledger.expect("Traceback" not in self._daemon.log, "the log holds a traceback")
        print("\n" + ", ".join(f"{name}: {count:,}" for name, count in sorted(ledger.counts.items())))

    def _workers_megabytes(self):
        total = 0
        for pid in workers(self._daemon):
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):  # it has just been replaced
                total += megabytes(pid, "Anonymous")
        return total

    def _connect(self, kind, name, queue=1000):
        socket = self._cleanup.enter_context(self._context.socket(kind))
        socket.rcvhwm = queue
        socket.connect(self._daemon.address(name))
        return socket

    def _write_files(self):
        revision = next(self._revisions)
        for name, contents in self._models.items():
            revised = contents | {"options": contents["options"] | {"seed": revision}}
            (self._folder / f"{name}.model").write_bytes(model_file.seal(revised))
        text = config(self._broker.port, self._models["default"]["classes"][0], revision)
        (self._folder / "textond.toml").write_text(text)


def main(default, best, folder, total=1_000_000):
    files = sorted(Path(folder).iterdir())
    pictures = [cv2.resize(cv2.imread(str(file)), SIZE, interpolation=cv2.INTER_AREA) for file in files]
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as cleanup:
        soak = Soak(Path(scratch), {"default": Path(default), "best": Path(best)}, pictures, cleanup)
        soak.run(int(total))
    faults = soak.ledger.faults
    return "\n".join([f"{len(faults)} faults:", *faults[:20]]) if faults else None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (4, 5) else __doc__)
