"""An H.264 clip like a network camera's, and an RTSP server on loopback that plays it again and again."""

import contextlib
import itertools
import re
import socketserver
import struct
import threading
import time

import av
import cv2
import numpy as np

FPS = 25
SIZE = (1920, 1080)

_SDP = (
    b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
)
_PAYLOAD_BYTES = 1400


def write_clip(path, pictures):
    """1080p at 4 Mbit/s with a key frame each second, no B-frames, and some sensor noise."""
    options = {"preset": "veryfast", "x264-params": f"keyint={FPS}:scenecut=0:bframes=0:repeat-headers=1"}
    noise = np.random.default_rng(0).integers(0, 5, (SIZE[1] + FPS, SIZE[0], 3), np.uint8)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, options, bit_rate=4_000_000)
        stream.width, stream.height = SIZE
        for index, picture in enumerate(pictures):
            noisy = cv2.add(cv2.resize(picture, SIZE), noise[7 * index % FPS :][: SIZE[1]])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "bgr24")))
        container.mux(stream.encode())


def _payloads(packet):
    """A frame's RTP payloads: whole NAL units, or fragments of them (RFC 6184, FU-A)."""
    for unit in filter(None, re.split(b"\0\0\0?\1", packet)):
        if len(unit) <= _PAYLOAD_BYTES:
            yield unit
            continue
        for start in range(1, len(unit), _PAYLOAD_BYTES):
            flags = 0x80 * (start == 1) | 0x40 * (start + _PAYLOAD_BYTES >= len(unit))
            yield bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 0x1F]) + unit[start : start + _PAYLOAD_BYTES]


class _Viewer(socketserver.StreamRequestHandler):
    def handle(self):
        while request := b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")):
            number = request.partition(b"CSeq: ")[2].split()[0]
            body = _SDP if request.startswith(b"DESCRIBE") else b""
            headers = b"Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
            self.wfile.write(
                b"RTSP/1.0 200 OK\r\nCSeq: %b\r\n%bContent-Length: %d\r\n\r\n%b"
                % (number, headers, len(body), body)
            )
            if request.startswith(b"PLAY"):
                with contextlib.suppress(OSError):
                    self._play()
                return

    def _play(self):
        started, numbers = time.monotonic(), itertools.count()
        for index, payloads in enumerate(itertools.cycle(self.server.frames)):
            time.sleep(max(0, started + index / FPS - time.monotonic()))
            chunks = []
            for place, payload in enumerate(payloads, 1):
                kind, stamp = 96 | 0x80 * (place == len(payloads)), index * 90_000 // FPS
                head = (b"$", 0, 12 + len(payload), 0x80, kind, next(numbers) % 2**16, stamp, 1)
                chunks += [struct.pack(">cBHBBHII", *head), payload]
            self.wfile.write(b"".join(chunks))


@contextlib.contextmanager
def serving(clip):
    """The address at which each viewer gets the clip in real time."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Viewer) as server, av.open(clip) as container:
        start_codes = av.BitStreamFilterContext("h264_mp4toannexb", container.streams.video[0])
        packets = [each for packet in container.demux() if packet.size for each in start_codes.filter(packet)]
        server.frames, server.daemon_threads = [list(_payloads(bytes(each))) for each in packets], True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"rtsp://127.0.0.1:{server.server_address[1]}/camera"
        server.shutdown()
