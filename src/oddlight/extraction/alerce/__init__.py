"""The papers' features, one family to a module."""
