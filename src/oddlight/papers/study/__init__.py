"""The AGN paper's population study: who is flagged, by which features, and what that means."""
