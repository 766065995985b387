"""Scoring alerts as they arrive, from Kafka or from files."""
