"""The stages of a training, in words for someone who does not know the method."""

_IN_WORDS = {
    "Reading the painted frames": ["Pictures"],
    "Looking through the footage": ["Looking"],
    "Reading varied frames of the footage": ["Frames"],
    "Studying the painted frames": ["Backbone", "Tokens"],
    "Studying the footage": ["Footage"],
    "Learning from your strokes": ["Heads"],
    "Labelling the footage": ["Teaching"],
    "Collecting textures": ["Textons"],
    "Learning to tell the classes apart": ["Boosting", "Classifier", "Trees"],
    "Learning fine detail": ["Detail"],
    "Testing on frames that were left out": ["Validating"],
    "Tuning the borders between classes": ["CRF weights"],
    "Checking the model on the footage": ["Checking"],
    "Measuring the margins that you will see": ["Margins"],
    "Comparing with the old model": ["Comparing"],
}


def in_plain_words(stage: str) -> str:
    """What the page shows for a stage that training reports."""
    return next((words for words, stages in _IN_WORDS.items() if stage in stages), "Learning")
