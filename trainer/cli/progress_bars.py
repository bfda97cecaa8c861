"""A training's progress on a terminal."""

from tqdm import tqdm


class ProgressBars:
    """Draws one bar for each stage. With `disable=None`, tqdm draws on a terminal only."""

    def __init__(self) -> None:
        self._stage, self._bar = "", tqdm(disable=True)

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if stage != self._stage:
            self.close()
            self._stage, self._bar = stage, tqdm(desc=f"{stage:<12}", initial=done, total=total, disable=None)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        """End the last bar."""
        self._bar.close()
