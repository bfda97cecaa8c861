"""HTTP: metrics, health checks and the live page, whose scripts are in static/."""
