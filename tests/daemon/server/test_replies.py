"""The memory that unread replies may take."""

import tracemalloc

import pytest
import zmq

from textond.daemon.server import replies


@pytest.fixture
def wired():
    """Replies on a ROUTER, and a way to connect a peer, which gives the peer and the way back to it."""
    context, kept = zmq.Context(), []
    router = context.socket(zmq.ROUTER)
    router.sndhwm, router.router_mandatory = 4, 1
    router.bind("inproc://requests")

    def connect():
        kept.append(peer := context.socket(zmq.DEALER))
        peer.rcvhwm, peer.rcvtimeo = 1, 5000
        peer.connect("inproc://requests")
        peer.send(b"")
        return peer, (router.recv_multipart()[0],)

    yield replies.Replies(router), connect
    context.destroy(0)


def test_results_in_zeromqs_own_queue_count_until_they_are_read(wired, eventually):
    sending, connect = wired
    (peer, envelope), result = connect(), bytes(30_000_000)
    assert [sending.send_result(envelope, result) for _ in range(4)] == [True, True, False, False]
    assert sending.is_behind(envelope)
    assert len(peer.recv()) == len(result)
    eventually(lambda: sending.flush() or not sending.is_behind(envelope))
    assert sending.send_result(envelope, result)


def test_many_stalled_peers_share_a_bound_and_a_newcomer_is_still_served(wired):
    sending, connect = wired
    result = bytes(1_000_000)
    envelopes = [connect()[1] for _ in range(10)]
    accepted = [sum(sending.send_result(envelope, result) for _ in range(100)) for envelope in envelopes]
    assert min(accepted) == 1
    assert sum(accepted) * len(result) <= replies.RESULT_BYTES_IN_ALL + len(envelopes) * len(result)
    assert sending.send_result(connect()[1], bytes(replies.RESULT_BYTES_EACH + 1))


def test_unread_errors_are_bounded_with_their_envelopes(wired):
    sending, connect = wired
    _, envelope = connect()
    tracemalloc.start()
    for _ in range(8000):
        sending.send_error((*envelope, *(bytes(255) for _ in range(12)), b""), bytes(100))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held <= replies.ERROR_BYTES_EACH
    assert 0 < sending.undelivered < 5000
