"""HTTP: metrics, health checks and the live page."""
