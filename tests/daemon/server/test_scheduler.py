from collections import Counter
from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from textond.client.protocol import Header
from textond.daemon.server.scheduler import Job, Scheduler


@dataclass(eq=False)
class Worker:
    since: float = 0


def job(camera, size=1):
    return Job(Header(camera or "request", "jpeg"), bytes(size), 0.0, camera)


def test_each_round_has_one_turn_for_each_camera_and_one_for_all_requests():
    scheduler, idle, order = Scheduler(), [Worker()], ""
    for _ in range(50):
        scheduler.add_request(job(None))
    for _ in range(12):
        for camera in "aaaab":
            scheduler.add_frame(camera, job(camera), 100)
        camera = scheduler.take(idle, idle)[0].camera
        order += camera or "R"
        if camera:
            scheduler.finish(camera)
    assert [sorted(order[start : start + 3]) for start in range(0, 12, 3)] == [["R", "a", "b"]] * 4


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 1), min_size=60, max_size=60))
def test_requests_starve_no_camera_whichever_worker_finishes_first(finishing_order):
    scheduler, workers, running, turns = Scheduler(), [Worker(), Worker()], {}, Counter()
    for _ in range(100):
        scheduler.add_request(job(None))
    for index in finishing_order:
        for camera in "abcd":
            scheduler.add_frame(camera, job(camera), 100)
        while idle := [worker for worker in workers if worker not in running]:
            taken, worker, _ = scheduler.take(idle, workers)
            assert taken.camera is None or taken.camera not in running.values()
            running[worker] = taken.camera
            turns[taken.camera] += 1
        # Only a camera whose frame a slow worker still holds can fall behind.
        if camera := running.pop(workers[index]):
            scheduler.finish(camera)
    assert turns[None] <= sorted(turns[camera] for camera in "abcd")[-1] + 1
    assert sum(turns[camera] for camera in "abcd") >= 2.5 * (turns[None] - 1)


def test_a_camera_keeps_its_worker_and_stream_until_it_has_to_move():
    scheduler, first, second = Scheduler(), Worker(1), Worker(2)

    def run(idle):
        scheduler.add_frame("a", job("a"), 100)
        _, worker, stream = scheduler.take(idle, [first, second])
        scheduler.finish("a")
        return worker, stream

    home = run([second])
    assert run([first, second]) == home
    moved = run([first])
    back = run([second])
    assert (moved[0], back[0]) == (first, second)
    assert len({home[1], moved[1], back[1]}) == 3


def test_waiting_frames_are_bounded_in_bytes():
    scheduler = Scheduler()
    fates = [scheduler.add_frame(camera, job(camera, 40), 100) for camera in "abca"]
    assert fates == [None, None, "memory", "superseded"]
    assert (scheduler.frame_bytes, len(scheduler.clear()), scheduler.has_ready) == (80, 2, False)
