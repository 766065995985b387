"""Each survey's and broker's columns, units, times and cuts."""
