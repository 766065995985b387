"""The verbs: what `oddlight.find` and its like do, from options to results."""
