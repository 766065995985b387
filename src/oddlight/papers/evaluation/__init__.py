"""The ALeRCE paper's leave-one-class-out test, for any detectors and any labelled set."""
