"""One camera's successive frames: reusing work between them, and running a teacher on some."""
