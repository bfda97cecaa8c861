"""Learning the teacher: two small heads on a frozen self-supervised backbone."""
