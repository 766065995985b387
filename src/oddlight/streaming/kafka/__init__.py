"""Kafka in and out. Only `client`, `feed` and `outlet` need the extra that brings its library."""
