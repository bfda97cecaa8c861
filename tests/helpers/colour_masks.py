"""Masks in colour, and the class list that names their colours."""

import numpy as np

COLOURS = [(10, 20, 200), (0, 160, 30), (190, 40, 40)]
LABELMAP = "# label:color_rgb:parts:actions\nsky:10,20,200::\ngrass:0,160,30::\nbrick:190,40,40::\n"


def coloured(labels, colours=COLOURS):
    table = np.zeros((256, 3), np.uint8)
    table[: len(colours)] = colours
    return table[labels]
