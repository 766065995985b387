from oddlight.detectors.registry import detector_kind as check_detector  # noqa: F401
