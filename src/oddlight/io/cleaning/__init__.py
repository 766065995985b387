"""Tables to light curves, once."""
