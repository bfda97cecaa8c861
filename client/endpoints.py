"""Where the daemon and its clients meet when neither is told otherwise."""

FRAMES = "tcp://127.0.0.1:7451"
LABELS = "tcp://127.0.0.1:7452"
REQUESTS = "tcp://127.0.0.1:7453"
HTTP = "127.0.0.1:7450"
