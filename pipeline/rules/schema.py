"""Zones and rules as textond.toml states them."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _polygon(corners: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(corners) < 3:
        raise ValueError("a zone needs at least three [x, y] corners")
    if not all(0 <= value <= 1 for corner in corners for value in corner):
        raise ValueError("corners run from 0 to 1: divide pixel positions by the frame's width and height")
    spokes = [(x - corners[0][0], y - corners[0][1]) for x, y in corners]
    if all(abs(ax * by - ay * bx) < 1e-12 for ax, ay in spokes for bx, by in spokes):
        raise ValueError("the corners lie on one line, so the zone has no area")
    return corners


def listed(value: object) -> object:
    """A lone string stands for a list of one."""
    return [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]
Corners = Annotated[tuple[tuple[float, float], ...], Field(max_length=1000), AfterValidator(_polygon)]


class Section(BaseModel):
    """A table of the config file. Unknown keys are errors."""

    # Inputs stay out of errors because some are passwords.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


class Rule(Section):
    """`[cameras.NAME.rules.NAME]`: a threshold on the share of some classes in a zone."""

    zone: str | None = None
    classes: Annotated[Names, Field(min_length=1)]
    out_of: Names = ()
    above: Fraction | None = None
    below: Fraction | None = None
    clear: Fraction | None = None
    hold: Annotated[float, Field(ge=0, strict=True)] = 5
    max_unknown: Fraction = 0.5

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give either above or below")
        if self.above == 1 or self.below == 0:
            raise ValueError("no share can pass that threshold")
        if self.clear is not None and self.above is not None and self.clear > self.above:
            raise ValueError("clear must not be greater than above")
        if self.clear is not None and self.below is not None and self.clear < self.below:
            raise ValueError("clear must not be less than below")
        if self.out_of and not set(self.classes) < set(self.out_of):
            raise ValueError("out_of is the whole of the ratio: list all of classes, and at least one more")
        return self
