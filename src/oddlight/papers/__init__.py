"""The experiments of the two papers, with their own types and reports."""
