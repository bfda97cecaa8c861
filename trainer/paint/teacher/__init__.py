"""The teacher, kept warm: the backbone runs once for each frame, and only the heads are fitted again."""
