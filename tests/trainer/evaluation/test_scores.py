import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from textond.trainer.evaluation.scores import Scores, confusion, confusion_with_unknown, share_error


def test_confusion_counts_only_labelled_pixels():
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice([0, 1, 2, 2, 254, 255], (2, 30, 40)).astype(np.uint8)
    expected = confusion_matrix(truth.ravel(), predicted.ravel(), labels=range(255))
    np.testing.assert_array_equal(confusion(truth, predicted, 255), expected)


def test_a_class_without_true_pixels_is_left_out_of_the_means():
    summary = Scores(np.array([[6, 1, 1], [1, 1, 0], [0, 0, 0]])).summary(["a", "b", "c"])
    assert summary["global"] == 70
    assert summary["class_average"] == (75 + 50) / 2
    assert summary["miou"] == pytest.approx(100 * (6 / 9 + 1 / 3) / 2)
    assert list(summary["per_class"]) == ["a", "b"]


def test_a_labelled_pixel_given_no_class_is_wrong():
    truth = np.array([0, 0, 0, 0, 1, 1, 1, 1, 255, 255], np.uint8)
    predicted = np.array([0, 255, 255, 1, 1, 1, 1, 1, 0, 255], np.uint8)
    matrix = confusion_with_unknown(truth, predicted, 2)
    assert matrix.tolist() == [[1, 1, 2], [0, 4, 0]]
    assert Scores(matrix).global_accuracy == 100 * 5 / 8
    assert Scores(matrix).iou.tolist() == [25, 80]
    assert share_error(matrix) == 100 * 3 / 8
