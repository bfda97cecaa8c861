"""What pictures that were left out of training tell: the CRF's weights, the margins, and the report."""
