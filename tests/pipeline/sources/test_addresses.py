"""Logins in addresses, and the names that cameras get from them."""

import re

import pytest

from textond.pipeline.sources.addresses import default_camera_name, public_name, with_login


@pytest.mark.parametrize(
    "url",
    ["rtsp://u:s3cret@host/x", "rtsp://u:s3cret/x@host", "rtsp://s3cret:12/3@host", "http://host?p=s3cret"],
)
def test_no_part_of_a_login_is_taken_for_the_host(url):
    assert "s3cret" not in public_name(url) + default_camera_name(url)


def test_logins_go_where_the_camera_wants_them():
    assert with_login("rtsp://me@host/a@b", None, "p@") == "rtsp://me:p%40@host/a@b"
    assert with_login("http://host/?u={username}&p={password}", "me", "&") == "http://host/?u=me&p=%26"


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://me:{secret}@recorder/Streaming/Channels/{channel}01",
        "http://recorder/snap?password={secret}&channel={channel}",
        "rtsp://recorder/user=me_password={secret}_channel={channel}_stream=0.sdp",
        "rtsp://me:{secret}@recorder:55{channel}",
    ],
)
def test_a_name_depends_on_the_channel_and_not_on_the_password(url):
    first, again, second = (
        default_camera_name(url.format(secret=secret, channel=channel))
        for secret, channel in [("old", 1), ("new", 1), ("old", 2)]
    )
    assert first == again != second
    assert re.fullmatch("recorder-[0-9a-f]{6}", first)
