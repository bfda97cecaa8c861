"""How far a frame's labels can be believed: confidence, margins, and when not to act on them."""
