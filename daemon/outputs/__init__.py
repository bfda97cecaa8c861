"""Prometheus metrics and MQTT."""
