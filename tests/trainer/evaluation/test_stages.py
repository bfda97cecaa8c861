import cv2
import numpy as np
from click.testing import CliRunner
from codebooks import SMALL_TEXTONS

from textond.pipeline import Segmenter
from textond.trainer.cli import main
from textond.trainer.evaluation.stages import stages_of
from textond.trainer.learning.training import train


def test_stages_run_from_the_unaries_to_the_whole_model(tiny_data, quick_options, scene, tmp_path):
    """With stumps as the unary term, regions as the graph, and context borrowed from a forest."""
    unsplit = type(tiny_data)(tiny_data.classes, tiny_data.colours, {"train": tiny_data.splits["train"]})
    model, sheet = tmp_path / "regions.model", tmp_path / "sheet.png"
    model.write_bytes(train(unsplit, quick_options("regions", trees=3, leaves=50, textons=SMALL_TEXTONS)))
    segmenter, (picture, truth) = Segmenter.load(model), scene(1, 144, 192)
    stages = stages_of(segmenter)
    assert list(stages) == ["stumps + forest", "+ location", "+ regions", "+ edges", "+ context"]
    last = stages["+ context"].segment(picture).labels
    np.testing.assert_array_equal(last, segmenter.segment(picture).labels)
    assert (last == truth).mean() > 0.95

    cv2.imwrite(str(tmp_path / "frame.png"), picture)
    result = CliRunner().invoke(main, ["stages", str(model), str(tmp_path / "frame.png"), "-o", str(sheet)])
    assert result.exit_code == 0, result.output
    drawn = cv2.imread(str(sheet))
    np.testing.assert_array_equal(drawn[24:168, 2:194], picture)
    assert drawn.shape[1] == 3 * 196 and len(drawn) > 2 * 170
