"""What the daemon depends on in the endurance run: a broker that can crash, and a clock that can jump."""

import os
import shutil
import socket
import struct
import subprocess
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

# libfaketime 0.9.10 would do, but with the monotonic clock left alone it makes Python's `time.sleep` fail.
_SHIFTED_CLOCK = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    static int (*real)(clockid_t, struct timespec *);
    static volatile long long *ahead;
    if (!real) {
        ahead = mmap(0, sizeof *ahead, PROT_READ, MAP_SHARED, open(AHEAD, O_RDONLY | O_CLOEXEC), 0);
        real = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int status = real(clock, now);
    if (clock == CLOCK_REALTIME) now->tv_sec += *ahead;
    return status;
}
"""


class Broker:
    """mosquitto on a free port. It keeps nothing on disk, so a crash loses every retained topic."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.start()

    def start(self):
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self._process = subprocess.Popen([program, "-p", str(self.port)], stderr=subprocess.DEVNULL)

    def close(self):
        self._process.kill()
        self._process.wait()

    def retained(self):
        topics, client = {}, Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, message: topics.update({message.topic: message.payload.decode()})
        client.connect("127.0.0.1", self.port)
        client.subscribe("textond/#")
        client.loop_start()
        time.sleep(3)
        client.loop_stop()
        return topics


class WallClock:
    """The time of day of the processes that are started with `environment`."""

    def __init__(self, folder):
        self._file, library = folder / "seconds-ahead", folder / "clock.so"
        self._file.write_bytes(bytes(8))
        self.seconds_ahead = 0
        command = ["cc", "-shared", "-fPIC", f'-DAHEAD="{self._file}"', "-o", library, "-xc", "-"]
        subprocess.run(command, input=_SHIFTED_CLOCK, text=True, check=True)
        self.environment = os.environ | {"LD_PRELOAD": str(library)}

    def set(self, seconds_ahead):
        self.seconds_ahead = seconds_ahead
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", seconds_ahead))
