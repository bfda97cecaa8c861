"""The top-level folders install under one name, so that a user's own pipeline.py cannot shadow them."""

from setuptools import find_packages, setup

FOLDERS = ("client", "config", "daemon", "pipeline", "systemd", "trainer")

setup(
    packages=[f"textond.{name}" for name in find_packages(include=[f"{folder}*" for folder in FOLDERS])],
    package_dir={f"textond.{folder}": folder for folder in FOLDERS},
)
