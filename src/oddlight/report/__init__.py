"""Plots and pages. A run has one front end, which is static in its report and live in review."""

from oddlight.report.page import write_report

__all__ = ["write_report"]
