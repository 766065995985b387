"""Light curves as Matplotlib figures: one for a paper, or a sheet of many."""
