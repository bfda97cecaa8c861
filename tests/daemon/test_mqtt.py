"""MQTT output, against a real mosquitto."""

import json
import subprocess
import threading

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from textond.daemon.outputs.mqtt import slug

NAME = "yard/#+ {{x}}"
CONFIG = f"""
[cameras."{NAME}"]
silent_after = 2
max_novelty = inf
zones.top = [[0, 0], [1, 0], [1, 0.25], [0, 0.25]]
rules.open = {{ zone = "top", classes = "sky", above = 0.1, hold = 0 }}
"""


class Broker:
    """mosquitto with a password, and a subscriber that keeps the latest payload of each topic."""

    def __init__(self, program, folder, port):
        self.port, self.topics = port, {}
        subprocess.run(
            [program("mosquitto_passwd"), "-c", "-b", folder / "users", "me", "hunter2"], check=True
        )
        (folder / "conf").write_text(f"user root\nlistener {port} 127.0.0.1\npassword_file {folder}/users\n")
        self.command = [program("mosquitto"), "-c", folder / "conf"]
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.username_pw_set("me", "hunter2")
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_message = lambda _, __, got: self.topics.update({got.topic: got.payload.decode()})
        self.client.connect_async("127.0.0.1", port)
        self.start()
        self.client.loop_start()

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.topics.clear()

    def entities(self):
        """Each entity's state by its name, as Home Assistant works it out from discovery."""
        topics, states = dict(self.topics), {}
        for topic, payload in topics.items():
            if topic.startswith("homeassistant/") and payload:
                entity = json.loads(payload)
                assert entity["device"]["name"] == NAME
                online = all(topics.get(gate["topic"]) == "online" for gate in entity["availability"])
                states[entity["name"]] = topics.get(entity["state_topic"]) if online else "unavailable"
        return states


@pytest.fixture
def broker(program, tmp_path, free_port):
    broker = Broker(program, tmp_path, free_port())
    yield broker
    broker.stop()
    threading.Thread(target=broker.client.loop_stop, daemon=True).start()


def test_home_assistant_sees_shares_rules_and_outages(start, broker, frame, eventually):
    mqtt = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\nusername = "me"\npassword = "hunter2"\n'
    daemon = start(mqtt + CONFIG)
    names = ["top sky", "top grass", "top brick", "top unknown", "open"]
    down = {"status": "silent"} | dict.fromkeys(names, "unavailable")
    eventually(lambda: broker.entities() == down)

    results = daemon.subscriber()
    daemon.sender(NAME).send(frame)
    shares = {
        f"top {name}": f"{100 * share:.1f}"
        for name, share in results.receive(30).zones["top"]["coverage"].items()
    }
    eventually(lambda: broker.entities() == {"status": "ok", "open": "ON", "top unknown": "0.0", **shares})
    eventually(lambda: broker.entities() == down)

    (status,) = [topic for topic in broker.topics if topic.count("/") == 2]
    del broker.topics[status]
    broker.client.publish(status, "offline", retain=True)  # as a half-open connection's last will would
    eventually(lambda: broker.topics.get(status) == "online")

    broker.stop()
    eventually(lambda: daemon.metric("mqtt_connected") == 0)
    assert daemon.client().segment(frame).width == 128
    broker.start()
    eventually(lambda: broker.entities() == down)
    assert "hunter2" not in daemon.log

    daemon.process.kill()
    eventually(lambda: broker.entities()["status"] == "unavailable")
    start(mqtt + CONFIG.partition("rules.open")[0])  # a rule that went while the daemon was off goes too
    del down["open"]
    eventually(lambda: broker.entities() == down)


def test_names_that_differ_stay_different_in_topics():
    names = ["a b", "a_b", "a/b", "a+b", "a#b", "é", "è"]
    assert len({slug(name) for name in names}) == len(names)
    assert not set("".join(map(slug, names))) & set("/+# ")
