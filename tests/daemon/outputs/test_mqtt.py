"""MQTT output, against a real mosquitto."""

import json
import ssl
import subprocess
import threading

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from textond.daemon.config import settings
from textond.daemon.config.schema import MqttConfig
from textond.daemon.outputs.mqtt import MqttOutput, slug

NAME = "yard/#+ {{x}}"
CONFIG = f"""
[cameras."{NAME}"]
silent_after = 2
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
        self.client.reconnect_delay_set(0.1, 0.1)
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


def test_home_assistant_sees_shares_rules_and_outages(start, broker, familiar, eventually):
    mqtt = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\nusername = "me"\npassword = "hunter2"\n'
    daemon = start(mqtt + CONFIG)
    names = ["top sky", "top grass", "top brick", "top unknown", "top margin", "margin", "open"]
    down = {"status": "silent", "reason": "no usable frame is coming"} | dict.fromkeys(names, "unavailable")
    eventually(lambda: broker.entities() == down)

    results = daemon.subscriber()
    daemon.sender(NAME).send(familiar[0])
    top = (result := results.receive(30)).zones["top"]
    ratios = {f"top {name}": share for name, share in top["coverage"].items()}
    ratios |= {"margin": result.margin, "top margin": top["margin"]}
    shares = {name: f"{100 * ratio:.1f}" for name, ratio in ratios.items()} | {"reason": "None"}
    eventually(lambda: broker.entities() == {"status": "ok", "open": "ON", "top unknown": "0.0", **shares})
    eventually(lambda: broker.entities() == down)

    (status,) = [topic for topic in broker.topics if topic.count("/") == 2]
    del broker.topics[status]
    broker.client.publish(status, "offline", retain=True)  # as a half-open connection's last will would
    eventually(lambda: broker.topics.get(status) == "online")

    broker.stop()
    eventually(lambda: daemon.metric("mqtt_connected") == 0)
    assert daemon.client().segment(familiar[0]).status == "ok"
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


def test_topics_keep_the_first_host_name_unless_the_config_names_a_node(
    broker, tmp_path, monkeypatch, eventually
):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))
    for host, node, expected in [("pi", None, "pi"), ("renamed", None, "pi"), ("renamed", "shed", "shed")]:
        monkeypatch.setattr("socket.gethostname", lambda host=host: host)
        config = MqttConfig(host="127.0.0.1", port=broker.port, username="me", node=node)
        output, topic = MqttOutput(settings.Broker(config, "hunter2", None)), f"textond/{expected}/status"
        eventually(
            lambda output=output, topic=topic: output.tend([], 0) or broker.topics.get(topic) == "online"
        )
        output.close(wait=True)
        eventually(lambda topic=topic: broker.topics[topic] == "offline")


def test_a_home_made_ca_is_trusted_for_its_own_broker_only(program, tmp_path, tiny_model, monkeypatch):
    def openssl(arguments):
        subprocess.run(
            [program("openssl"), *arguments.split()], cwd=tmp_path, check=True, capture_output=True
        )

    def as_strict_as_python_3_13(make=ssl.create_default_context, **options):
        context = make(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    def shake_hands(host):
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        ends = client.wrap_bio(down, up, server_hostname=host), server.wrap_bio(up, down, server_side=True)
        for end in ends:
            with pytest.raises(ssl.SSLWantReadError):
                end.do_handshake()
        ends[0].do_handshake()

    # The commands of the usual guides, which give neither certificate a key usage.
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    openssl(f"req -x509 {new_key} -keyout ca.key -out ca.pem -subj /CN=home")
    openssl(f"req {new_key} -keyout key.pem -out request -subj /CN=broker")
    (tmp_path / "names").write_text("subjectAltName=DNS:broker")
    openssl("x509 -req -in request -CA ca.pem -CAkey ca.key -out broker.pem -extfile names")
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(tmp_path / "broker.pem", tmp_path / "key.pem")
    monkeypatch.setattr(ssl, "create_default_context", as_strict_as_python_3_13)
    config = {"model": tiny_model, "mqtt.host": "broker", "mqtt.ca_file": tmp_path / "ca.pem"}
    client = settings.load_settings(None, config).mqtt.tls
    shake_hands("broker")
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands("another")
