"""The endurance run's own account of every frame, request and event, to hold against the daemon's."""

from collections import Counter

from tables import heading, row

from textond.client import protocol

FATES = ("published", "dropped", "rejected")


class Ledger:
    """`faults` lists whatever does not add up."""

    def __init__(self):
        self.sent, self.malformed, self.heard = Counter(), Counter(), Counter()  # frames, by camera
        self.counts, self.faults = Counter(), []
        self.unanswered = set()  # the requests' numbers
        self.newest = {}  # each camera's latest result
        self.event_time = None
        self._events = Counter()  # by camera
        self._states = {}  # by camera and rule, as the events tell them

    def expect(self, is_right, fault):
        if not is_right:
            self.faults.append(fault)

    def take_published(self, message):
        topic, packed = protocol.split_topic(message)
        fields = protocol.unpack(packed)
        (self._take_event if topic.startswith(protocol.EVENTS_TOPIC) else self._take_result)(fields)

    def take_reply(self, message):
        reply = protocol.unpack(message)
        self.expect(reply["seq"] in self.unanswered, f"a reply that nobody waits for: {reply['seq']}")
        self.unanswered.discard(reply["seq"])
        self.counts["requests " + reply.get("error", {"code": "answered"})["code"]] += 1

    def _take_result(self, result):
        camera = result["camera"]
        self.expect(result["seq"] > self.newest.get(camera, {"seq": -1})["seq"], f"{camera}: out of order")
        self.heard[camera], self.newest[camera] = self.heard[camera] + 1, result

    def _take_event(self, event):
        camera, rule = event["camera"], event.get("rule")
        before = self._states.get((camera, rule), "unknown" if rule else "silent")
        self.expect(event["number"] == self._events[camera] + 1, f"a gap before {event}")
        self.expect(event["previous"] == before != event["state"], f"{event} does not follow {before}")
        self._events[camera], self._states[camera, rule] = event["number"], event["state"]
        self.event_time = event["time"]
        self.counts[f"{event['type']} events"] += 1

    def check_rules(self, cameras, retained):
        """Once all is quiet, the events, the last results and the broker agree on every rule."""
        for camera in cameras:
            for rule, report in self.newest[camera]["rules"].items():
                told = self._states.get((camera, rule), "unknown")
                kept = retained.get(f"textond/soak/cameras/{camera}/rules/{rule}", "absent")
                states = report["state"], told, {"None": "unknown"}.get(kept, kept.lower())
                self.expect(len(set(states)) == 1, f"{camera}, {rule}: result, events and MQTT say {states}")
                self.counts["rules checked"] += 1

    def check_frames(self, metric):
        """Each frame that was sent has one fate. A malformed one may be dropped before it is decoded."""
        totals = {}
        for camera, sent in self.sent.items():
            received, published, dropped, rejected = (
                round(metric(f"frames_{each}_total", camera=camera)) for each in ("received", *FATES)
            )
            counts = sent, received, published, dropped, rejected, self.heard[camera]
            is_right = sent == received == published + dropped + rejected and published == self.heard[camera]
            is_right &= rejected <= self.malformed[camera] <= rejected + dropped
            self.expect(is_right, f"{camera}: {counts}, with {self.malformed[camera]} malformed")
            totals.setdefault(camera.rpartition("-")[0] or "no name", []).append(counts)
        heading("Cameras", "Sent", "Received", *map(str.capitalize, FATES), "Reached the subscriber")
        for kind, rows in totals.items():
            row(kind, *(f"{sum(column):,}" for column in zip(*rows, strict=True)))
        self.expect(not self.unanswered, f"{len(self.unanswered)} requests got no reply")
