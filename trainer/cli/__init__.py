"""The `trainer` command, one module a subcommand. Each imports late, which keeps --help quick."""

import click

from textond.pipeline.host.commands import PlainErrors, silence_opencv
from textond.trainer.cli import evaluate, export, inspect, paint, stages, suggest


@click.group(
    cls=PlainErrors,
    commands=[paint.paint, export.export, evaluate.evaluate, inspect.inspect, suggest.suggest, stages.stages],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="textond")
def main() -> None:
    """Train textond models from labelled pictures, and see how good they are.

    A DATASET is a folder or zip of pictures with masks, or an export from a labelling tool such as LabelMe,
    CVAT or Roboflow. Several are joined by class name.
    """
    silence_opencv()
