"""Keeping fast cameras clear of the teacher, through the scheduler."""

from dataclasses import dataclass

import pytest

from textond.client.protocol import Header
from textond.daemon.server.placement import Route
from textond.daemon.server.scheduler import Job, Scheduler


@dataclass(eq=False)
class Worker:
    since: float = 0


class Host:
    def __init__(self, workers):
        self.scheduler, self.workers = Scheduler(), [Worker(number) for number in range(workers)]

    def send(self, camera, route=Route.GUIDED):
        job = Job(Header(camera or "request", "jpeg"), b"", 0.0, camera, route)
        self.scheduler.add_frame(camera, job, 1) if camera else self.scheduler.add_request(job)

    def run(self, *idle):
        """The camera, the worker's number and the stream of the next job, if there is one."""
        if turn := self.scheduler.take([self.workers[number] for number in idle], self.workers):
            job, worker, stream = turn
            if job.camera:
                self.scheduler.finish(job.camera)
            return job.camera, self.workers.index(worker), stream
        return None


def test_a_guided_camera_waits_for_its_own_worker_while_others_go_ahead():
    host = Host(2)
    host.send("a")
    home = host.run(0, 1)
    for _ in range(3):  # even when it loses frames
        host.send("a")
    host.send("plain", Route.STREAM)
    assert (host.run(1)[0], host.run(1)) == ("plain", None)
    host.scheduler.restart_stream("a")
    assert host.run(0, 1) == home


def test_guided_cameras_spread_out_and_share_the_budget_equally():
    host = Host(2)
    for camera in "abc":
        host.send(camera)
    assert [turn and turn[1] for turn in (host.run(0), host.run(0), host.run(1), host.run(0))] == [
        0,
        None,
        1,
        0,
    ]
    assert [*map(host.scheduler.placement.guided_fraction, host.workers)] == [2 / 3, 1 / 3]


@pytest.mark.parametrize("sender", [None, "slow"])
@pytest.mark.parametrize("fast", [Route.GUIDED, Route.STREAM])
def test_teacher_runs_keep_off_fast_cameras_workers_while_there_is_a_choice(sender, fast):
    host = Host(2)
    host.send("a", fast)
    host.run(0)
    host.send(sender, Route.TEACHER)
    assert (host.run(0), host.run(0, 1)[1]) == (None, 1)
    host.send("b", fast)
    host.run(1)
    host.send(sender, Route.TEACHER)
    assert host.run(0)[:2] == (sender, 0)


def test_a_camera_that_has_stopped_gives_up_its_worker():
    host = Host(2)
    host.send("a")
    host.run(0)
    host.send(None, Route.TEACHER)
    host.scheduler.placement.expire(60)
    assert host.run(0)[:2] == (None, 0)


def test_crowded_cameras_move_only_if_they_lose_frames_and_only_until_even():
    host = Host(1)
    for camera in "ab":
        host.send(camera)
        host.run(0)
    host.workers.append(Worker())

    def worker_after(camera, frames):
        for _ in range(frames):
            host.send(camera)
        return host.run(0, 1)[1]

    assert [worker_after(*turn) for turn in [("a", 1), ("a", 2), ("b", 2), ("a", 2)]] == [0, 1, 0, 1]
