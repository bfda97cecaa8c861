"""For tests that train, but are not about how well: the presets' codebooks would double their time."""

SMALL_TEXTONS = "filters/1/2/4x4 colour/2/2/4x4 gradients/1/4/8 pattern/1/2"
