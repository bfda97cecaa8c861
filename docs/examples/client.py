"""Label one JPEG file with only pyzmq and msgpack: python client.py PICTURE.jpg [ENDPOINT]"""

import sys
from pathlib import Path

import msgpack
import zmq

socket = zmq.Context().socket(zmq.REQ)
socket.rcvtimeo = 30_000
socket.linger = 0
socket.connect(sys.argv[2] if len(sys.argv) > 2 else "tcp://127.0.0.1:7453")

header = {"v": 1, "camera": "example", "encoding": "jpeg"}
socket.send_multipart([msgpack.packb(header), Path(sys.argv[1]).read_bytes()])
reply = msgpack.unpackb(socket.recv())
if "error" in reply:
    sys.exit(reply["error"]["message"])

width, height = reply["width"], reply["height"]
centre = reply["labels"][height // 2 * width + width // 2]
print(f"{width}x{height}, centre: {reply['classes'][centre] if centre != 255 else 'no label'}")
for name, share in sorted(reply["coverage"].items()):
    print(f"{name} {share:.3f}")
