"""`trainer stages`: draw a picture's labels after each stage of a model."""

from pathlib import Path

import click

from textond.trainer.cli.outputs import Output
from textond.trainer.cli.shared import EXISTING_FILE, NEW_FILE, say


@click.command()
@click.argument("model", type=EXISTING_FILE)
@click.argument("picture", type=EXISTING_FILE)
@click.option("-o", "--output", metavar="FILE.jpg", required=True, type=NEW_FILE, help="The sheet to write.")
def stages(model: Path, picture: Path, output: Path) -> None:
    """Draw a picture's labels after each stage of a model."""
    from textond.pipeline import Segmenter
    from textond.pipeline.media.images import read_frame
    from textond.trainer.evaluation.sheet import encoded_sheet
    from textond.trainer.evaluation.stages import draw_stages

    sheet = Output(output, "sheet")
    sheet.prepare([model, picture])
    segmenter = Segmenter.load(model)
    sheet.save(
        encoded_sheet(draw_stages(segmenter, read_frame(picture, segmenter.info.levels)), output.suffix)
    )
    say([f"Wrote {output}"])
