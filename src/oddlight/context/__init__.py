"""What is known of an object besides its light curve."""
