"""Reading pictures and videos, and drawing labels over them."""
