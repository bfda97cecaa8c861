"""Real RTSP and HTTP cameras on loopback."""

import base64
import contextlib
import hashlib
import re
import socket
import socketserver
import ssl
import subprocess
import threading
import time

import cv2

PASSWORD = "hunter2 @/#%"
LOGIN = base64.b64encode(f"viewer:{PASSWORD}".encode())
CHALLENGE = b'WWW-Authenticate: Basic realm="camera"\r\n'
SDP = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"


class Camera(socketserver.ThreadingTCPServer):
    """A network camera on loopback that wants a password. Each viewer can be cut off or stalled."""

    daemon_threads = True

    def __init__(self, handler, picture=None, ffmpeg=None, certificate=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.picture, self.ffmpeg = picture, ffmpeg
        self.viewers = []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self):
        for viewer in self.viewers:
            viewer.state = "cut"
        self.shutdown()
        super().server_close()


class Viewer(socketserver.StreamRequestHandler):
    state = "playing"

    def read_request(self):
        return b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))

    def play(self, next_chunk):
        self.server.viewers.append(self)
        with contextlib.suppress(OSError):
            while self.state != "cut":
                chunk = next_chunk()
                if self.state == "playing":
                    self.wfile.write(chunk)


class Mjpeg(Viewer):
    def handle(self):
        if LOGIN not in (request := self.read_request()):
            self.wfile.write(b"HTTP/1.0 401 Unauthorized\r\n" + CHALLENGE + b"\r\n")
            return
        jpeg = cv2.imencode(".jpg", self.server.picture)[1].tobytes()
        part = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b" % (len(jpeg), jpeg)
        if b"unmeasured" in request:
            part = b"Content-Type: image/jpeg\r\n\r\n" + jpeg
        if b"snapshot" in request:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + part)
            return
        self.wfile.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
        )
        self.play(lambda: time.sleep(0.02) or b"--frame\r\n" + part + b"\r\n")


class Rtsp(Viewer):
    """Answers RTSP, and relays FFmpeg's H.264 packets on the same connection."""

    def handle(self):
        while request := self.read_request():
            number = request.partition(b"CSeq: ")[2].split()[0]
            status, headers, body = b"200 OK", b"Session: 1\r\n", b""
            if LOGIN not in request:
                status, headers = b"401 Unauthorized", CHALLENGE
            elif request.startswith(b"DESCRIBE"):
                headers, body = b"Content-Length: %d\r\n" % len(SDP), SDP
            elif request.startswith(b"SETUP"):
                headers += b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
            self.wfile.write(b"RTSP/1.0 %b\r\nCSeq: %b\r\n%b\r\n%b" % (status, number, headers, body))
            if request.startswith(b"PLAY"):
                self.relay()
                return

    def relay(self):
        with socket.socket(type=socket.SOCK_DGRAM) as packets:
            packets.bind(("127.0.0.1", 0))
            packets.settimeout(20)
            port = packets.getsockname()[1]
            options = "-v quiet -re -f lavfi -i testsrc=s=160x120:r=50:d=60 -pix_fmt yuv420p -c:v libx264"
            options += f" -tune zerolatency -g 10 -f rtp -rtpflags skip_rtcp rtp://127.0.0.1:{port}"
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            with subprocess.Popen([self.server.ffmpeg, *options.split()], **quiet) as encoder:
                self.play(lambda: b"$\0" + len(packet := packets.recv(2000)).to_bytes(2) + packet)
                encoder.kill()


class DigestSnapshot(Viewer):
    """Wants a SHA-256 digest login, and gives no Content-Length."""

    def handle(self):
        def digest(*parts):
            return hashlib.sha256(":".join(parts).encode()).hexdigest()

        given = dict(re.findall(r'(\w+)="?([^",\r]*)', self.read_request().decode()))
        secret, asked = digest("viewer", "camera", PASSWORD), digest("GET", given.get("uri", ""))
        if given.get("response") == digest(
            secret, "once", given.get("nc", ""), given.get("cnonce", ""), "auth", asked
        ):
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n\r\n" + cv2.imencode(".jpg", self.server.picture)[1].tobytes()
            )
        else:
            challenge = b'Digest realm="camera", nonce="once", qop="auth", algorithm=SHA-256'
            self.wfile.write(b"HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: %b\r\n\r\n" % challenge)
