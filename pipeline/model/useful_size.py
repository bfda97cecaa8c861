"""How many of a frame's pixels a model looks at."""

import math

from textond.pipeline.model.schema import Model, Network, Teacher

_TEACHER_STRETCH = 2  # of a square input's side: the most that a panorama gets (see teacher/tokens.py)


def useful_size(model: Model) -> int:
    """The longest side that any term sees. A larger frame is only scaled down."""
    sides = [float(model.working_size)]
    for term in model.terms:
        if isinstance(term, Network) and term.sees_original:
            sides.append(term.scale * model.working_size)
        elif isinstance(term, Teacher):
            sides.append(_TEACHER_STRETCH * term.encoder.backbone.stride * math.sqrt(term.encoder.tokens))
    return math.ceil(max(sides))
