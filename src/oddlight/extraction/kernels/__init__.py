"""SIMD and numerical building blocks for compiled features."""
