"""100,000 live frames with requests, worker kills, reloads and bad input mixed in. Linux only.

python benchmarks/daemon_soak.py MODEL [FRAMES]

Fails unless every frame and request is accounted for. Nothing disturbs the workers in the last two fifths,
so that a leak in them has time to show.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import zmq
from daemon_common import live_sockets, panning, read_result, running, scrape
from tables import heading, row

from textond.client import protocol
from textond.client.sending import frame_parts
from textond.pipeline.model import model_file

CAMERAS = ["a", "b", "c", "d"]
CONFIG = """
[limits]
forget_after = 5
[cameras.a]
zones.left = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
[cameras.b]
labels_encoding = "png"
[cameras.c]
reuse = false
[cameras.d]
"""


class Soak:
    def __init__(self, daemon, model, sender, results, dealer):
        self.daemon, self.model = daemon, model
        self.sender, self.results, self.dealer = sender, results, dealer
        self.random, self.frames = random.Random(0), panning(320, 240)
        self.jpeg = cv2.imencode(".jpg", self.frames[0])[1].tobytes()
        self.sent, self.heard, self.newest, self.counts = Counter(), Counter(), {}, Counter()
        self.contents = model_file.unseal(model.read_bytes())

    def frame(self, camera, number):
        """Mostly a picture that changes now and then; one in twenty is a JPEG, and one in twenty is bad."""
        chance, picture = self.random.random(), self.frames[number // 40 % len(self.frames)]
        header, pixels = frame_parts(self.jpeg if chance < 0.07 else picture, None, camera=camera, seq=number)
        if chance < 0.02:
            return [header, pixels[:300]]
        return (
            [header, pixels[1:], b"extra"][: self.random.choice((1, 2, 3))]
            if chance > 0.97
            else [header, pixels]
        )

    def send(self, number):
        camera = CAMERAS[number % len(CAMERAS)]
        self.sender.send_multipart(self.frame(camera, number))
        self.sent[camera] += 1
        if number % 50 == 0:
            self.dealer.send_multipart(self.frame("request", number))
            self.counts["requests"] += 1
        if number % 500 == 0:
            self.sender.send_multipart([self.random.randbytes(40), b""])
            self.sent[""] += 1
            self.sender.send_multipart(self.frame(f"passing {number}", number))

    def listen(self, milliseconds):
        while self.results.poll(milliseconds):
            result, milliseconds = read_result(self.results), 0
            camera = result["camera"]
            self.counts["out of order"] += result["seq"] <= self.newest.get(camera, -1)
            self.heard[camera], self.newest[camera] = self.heard[camera] + 1, result["seq"]
        while self.dealer.poll(0):
            protocol.unpack(self.dealer.recv())
            self.counts["replies"] += 1

    def disturb(self, turn):
        pid = self.daemon.process.pid
        if turn % 2:
            workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            os.kill(int(self.random.choice(workers)), signal.SIGKILL)
            return
        another = self.contents | {"options": self.contents["options"] | {"seed": turn}}
        self.model.write_bytes(b"damaged" if turn % 6 == 4 else model_file.seal(another))
        os.kill(pid, signal.SIGHUP)

    def run(self, total):
        heading("Frames sent", "Main process", "Workers together", "Open files")
        for number in range(1, total + 1):
            self.send(number)
            self.listen(3)
            if number % (total // 40) == 0 and number < 0.58 * total:
                self.disturb(number // (total // 40))
            if number % (total // 10) == total // 10 - 1:
                value = scrape(self.daemon)
                sizes = (
                    f"{value('memory_bytes', process=each) / 1e6:.1f} MB" for each in ("main", "workers")
                )
                row(f"{number + 1:,}", *sizes, round(value("process_open_fds")))
        for _ in range(20):
            self.listen(0)
            time.sleep(0.1)

    def report(self):
        value, balanced = scrape(self.daemon), True
        heading("Camera", "Sent", "Received", "Published", "Dropped", "Rejected", "Reached the subscriber")
        for camera, sent in self.sent.items():
            received, *fates = (
                round(value(f"frames_{each}_total", camera=camera))
                for each in ("received", "published", "dropped", "rejected")
            )
            balanced &= sent == received == sum(fates) and fates[0] == self.heard[camera]
            row(camera or "(no name)", sent, received, *fates, self.heard[camera])
        self.counts["workers replaced"] = round(value("worker_restarts_total"))
        for outcome in ("ok", "failed"):
            self.counts[f"reloads {outcome}"] = round(value("reloads_total", outcome=outcome))
        print("\n" + ", ".join(f"{name}: {count}" for name, count in self.counts.items()))
        return (
            balanced and self.counts["requests"] == self.counts["replies"] and not self.counts["out of order"]
        )


def main(model, total=100_000):
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "soak.model")).write_bytes(Path(model).read_bytes())
        with (
            running(copy, 2, CONFIG) as daemon,
            live_sockets(daemon) as (sender, results),
            sender.context.socket(zmq.DEALER) as dealer,
        ):
            dealer.connect(daemon.address("requests"))
            soak = Soak(daemon, copy, sender, results, dealer)
            soak.run(int(total))
            return None if soak.report() else "The counts do not add up."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
