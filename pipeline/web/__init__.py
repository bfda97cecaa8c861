"""What the painting app and the daemon's live page share: access checks here, look and charts in static/."""

from pathlib import Path

# Each app serves this folder as shared/, beside its page.
SHARED_FILES = Path(__file__).with_name("static")
