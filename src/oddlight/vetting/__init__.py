"""Every reason to distrust a score: data faults, weak features and scope."""
