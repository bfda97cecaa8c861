"""What the daemon knows about each camera: its status, zones and rules."""
