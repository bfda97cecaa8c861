"""The teacher: two heads on a self-supervised backbone. Slow, but steady in new light."""
