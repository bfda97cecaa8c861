import os

import pytest

from textond.daemon.workers.allocator import LARGEST_KEPT
from textond.daemon.workers.channel import Channel


@pytest.fixture
def ends(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)  # as on conda's Python
    ours, connection = Channel.create()
    theirs = Channel(connection, os.dup(ours.memory))
    yield ours, theirs
    ours.close()
    theirs.close()


def test_either_end_may_outgrow_the_memory(ends):
    for turn, size in enumerate([0, 10, 5_000, 300_000, 2_000_000, 7, 0]):
        payload = os.urandom(size)
        ends[turn % 2].send({"turn": turn}, payload)
        message, received = ends[1 - turn % 2].receive()
        assert (message, bytes(received)) == ({"turn": turn}, payload)


def test_a_huge_frame_is_not_kept_and_another_still_fits(ends):
    ours, theirs = ends
    for _ in range(2):
        payload = os.urandom(LARGEST_KEPT + 3_000_000)
        ours.send(None, payload)
        assert bytes(theirs.receive()[1]) == payload
        theirs.send(None)
        ours.receive()
        ours.trim()
        assert os.fstat(ours.memory).st_blocks * 512 <= LARGEST_KEPT


def test_a_closed_end_is_noticed(ends):
    ends[1].close()
    with pytest.raises(EOFError):
        ends[0].receive()
